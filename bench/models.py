"""The benchmark models: real architectures at real size, with seeded random weights.

Each builder imports the library that it needs, since these take seconds to load.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Inputs = tuple[torch.Tensor, ...]


class Forward(torch.nn.Module):
    """A module that returns the one tensor that `call` computes from `model` and the inputs."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.model, *inputs)


@dataclass(frozen=True)
class Model:
    build: Callable[[], torch.nn.Module]
    make_runs: Callable[[], list[Inputs]]  # the first run is the one that is timed
    input_names: tuple[str, ...]
    dynamic_axes: tuple[str, ...] = ()  # names of the inputs' leading axes that may change size
    legacy_exporter: bool = False  # export with dynamo=False

    def build_seeded(self) -> torch.nn.Module:
        """The same weights every time. `make_runs`, called next, gives the same inputs."""
        torch.manual_seed(0)
        return self.build().eval()


def logits_of(language_model: torch.nn.Module) -> Forward:
    return Forward(language_model, lambda model, ids: model(ids, use_cache=False).logits)


def build_gpt2(**config: Any) -> torch.nn.Module:
    from transformers import GPT2Config, GPT2LMHeadModel

    return logits_of(GPT2LMHeadModel(GPT2Config(**config)))


def make_opt(**config: Any) -> torch.nn.Module:
    from transformers import OPTConfig, OPTForCausalLM

    opt: torch.nn.Module = OPTForCausalLM(OPTConfig(**config))
    return opt


def build_opt(**config: Any) -> torch.nn.Module:
    return logits_of(make_opt(**config))


def build_opt_from_half() -> torch.nn.Module:
    """An f32 model whose weights were stored in f16, as those of the published OPT were."""
    return build_opt().half().float()


def build_vit(**config: Any) -> torch.nn.Module:
    from transformers import ViTConfig, ViTModel

    vit = ViTModel(ViTConfig(**config), add_pooling_layer=False)
    return Forward(vit, lambda model, image: model(image).last_hidden_state)


def make_vae(channels: tuple[int, ...] = (128, 256, 512, 512), layers: int = 2) -> torch.nn.Module:
    from diffusers import AutoencoderKL

    vae: torch.nn.Module = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * len(channels),
        up_block_types=("UpDecoderBlock2D",) * len(channels),
        block_out_channels=channels,
        layers_per_block=layers,
    )
    return vae


def build_vae_decoder(**config: Any) -> torch.nn.Module:
    vae = make_vae(**config)
    return Forward(vae, lambda model, latents: model.decoder(model.post_quant_conv(latents)))


def last_flow_of(raft: torch.nn.Module, updates: int) -> Forward:
    return Forward(raft, lambda model, *frames: model(*frames, num_flow_updates=updates)[-1])


def build_raft() -> torch.nn.Module:
    from torchvision.models.optical_flow import raft_large

    return last_flow_of(raft_large(), updates=12)


def with_batch_statistics(model: torch.nn.Module, image_size: int) -> torch.nn.Module:
    """Fresh statistics (mean 0, variance 1) would let activations grow from layer to layer."""
    norms = [layer for layer in model.eval().modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        with torch.no_grad():
            model(torch.randn(4, 3, image_size, image_size))
    return model


def build_resnet50() -> torch.nn.Module:
    from torchvision.models import resnet50

    return with_batch_statistics(resnet50(), image_size=224)


def tokens(*shapes: tuple[int, int], vocabulary: int = 50000) -> Callable[[], list[Inputs]]:
    """One run of random token ids for each (batch, length)."""
    return lambda: [(torch.randint(4, vocabulary, shape),) for shape in shapes]


def images(*shape: int, count: int = 1) -> Callable[[], list[Inputs]]:
    """One run of `count` random images, at batch 1."""
    return lambda: [tuple(torch.randn(1, *shape) for _ in range(count))]


MODELS = {
    "gpt2": Model(build_gpt2, tokens((1, 128)), ("input_ids",)),
    "gpt2_dynamic": Model(
        build_gpt2,
        tokens((1, 128), (1, 1), (1, 7), (1, 500), (2, 33)),
        ("input_ids",),
        dynamic_axes=("batch", "length"),
    ),
    "opt125m": Model(build_opt, tokens((1, 8)), ("input_ids",)),
    "opt125m_half": Model(build_opt_from_half, tokens((1, 8)), ("input_ids",)),
    "vit": Model(build_vit, images(3, 224, 224), ("image",)),
    "resnet50": Model(build_resnet50, images(3, 224, 224), ("image",)),
    "vae": Model(build_vae_decoder, images(4, 32, 32), ("latents",)),
    "vae1024": Model(build_vae_decoder, images(4, 128, 128), ("latents",)),
    "raft": Model(build_raft, images(3, 256, 256, count=2), ("frame1", "frame2")),
}
