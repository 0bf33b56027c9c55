"""The suite's float models: the benchmarks' and a few more, at full size and in small."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from bench import models
from bench.models import Forward, Inputs, Model, images, tokens

SMALL_VOCABULARY = 500
PADDING_TOKEN = 1


def masked_logits(model: torch.nn.Module, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Zero at the padding, where PyTorch and its own ONNX export disagree. A NaN still shows."""
    logits: torch.Tensor = model(ids, attention_mask=mask, use_cache=False).logits
    return logits * mask.unsqueeze(-1)


def build_masked_opt(**config: Any) -> torch.nn.Module:
    return Forward(models.make_opt(**config), masked_logits)


def padded_tokens(vocabulary: int) -> Callable[[], list[Inputs]]:
    """Eight tokens and their mask: padded on the left, on the right, and not at all."""

    def padded(mask: torch.Tensor) -> Inputs:
        return torch.randint(4, vocabulary, mask.shape).where(mask == 1, PADDING_TOKEN), mask

    masks = [0, 0, 0, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 0, 0], [1] * 8
    return lambda: [padded(torch.tensor([mask])) for mask in masks]


def build_vae_encoder(**config: Any) -> torch.nn.Module:
    vae = models.make_vae(**config)
    return Forward(vae, lambda model, image: model.quant_conv(model.encoder(image)))


class SpelledOutAttention(torch.nn.Module):
    """The VAE's attention as PyTorch decomposes it, with the scores as a tensor of their own."""

    def forward(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        scale = query.shape[-1] ** -0.25
        scores = (query * scale) @ (key.transpose(-2, -1) * scale)
        weights: torch.Tensor = torch.ops.aten._safe_softmax(scores, -1)
        return weights @ value


def build_small_raft() -> torch.nn.Module:
    """raft_large's blocks with an eighth of its channels."""
    from torchvision.models.optical_flow import raft

    model = raft._raft(
        feature_encoder_layers=(8, 8, 12, 16, 32),
        feature_encoder_block=raft.ResidualBlock,
        feature_encoder_norm_layer=torch.nn.InstanceNorm2d,
        context_encoder_layers=(8, 8, 12, 16, 32),
        context_encoder_block=raft.ResidualBlock,
        context_encoder_norm_layer=torch.nn.BatchNorm2d,
        corr_block_num_levels=4,
        corr_block_radius=4,
        motion_encoder_corr_layers=(32, 24),
        motion_encoder_flow_layers=(16, 8),
        motion_encoder_out_channels=16,
        recurrent_block_hidden_state_size=16,
        recurrent_block_kernel_size=((1, 5), (5, 1)),
        recurrent_block_padding=((0, 2), (2, 0)),
        flow_head_hidden_size=32,
        use_mask_predictor=True,
    )
    return models.last_flow_of(model, updates=2)


def build_small_resnet() -> torch.nn.Module:
    from torchvision.models.resnet import Bottleneck, ResNet

    model = ResNet(Bottleneck, [2, 1, 1, 1], num_classes=10, width_per_group=8)
    return models.with_batch_statistics(model, image_size=64)


FULL = {
    **models.MODELS,
    "opt125m_masked": Model(build_masked_opt, padded_tokens(50000), ("input_ids", "mask")),
    "vae_encoder": Model(build_vae_encoder, images(3, 256, 256), ("image",)),
    "vae_attention": Model(
        SpelledOutAttention, images(1, 16384, 512, count=3), ("query", "key", "value")
    ),
}


def shrink(name: str, make_runs: Callable[[], list[Inputs]], **config: Any) -> Model:
    """The full-size model `name`, built with `config` and run on smaller inputs."""
    return replace(FULL[name], build=partial(FULL[name].build, **config), make_runs=make_runs)


small_tokens = partial(tokens, vocabulary=SMALL_VOCABULARY)
LAYERS = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
GPT2 = {**LAYERS, "vocab_size": SMALL_VOCABULARY, "bos_token_id": 0, "eos_token_id": 0}
OPT = {**LAYERS, "vocab_size": SMALL_VOCABULARY, "ffn_dim": 128}
VIT = {**LAYERS, "intermediate_size": 128, "image_size": 64}
VAE = {"channels": (32, 64), "layers": 1}

SMALL = {
    "gpt2": shrink("gpt2", small_tokens((1, 16)), **GPT2),
    "gpt2_dynamic": shrink("gpt2_dynamic", small_tokens((1, 16), (1, 1), (1, 7), (2, 33)), **GPT2),
    "opt125m": shrink("opt125m", small_tokens((1, 8)), **OPT),
    "opt125m_masked": shrink("opt125m_masked", padded_tokens(SMALL_VOCABULARY), **OPT),
    "vit": shrink("vit", images(3, 64, 64), **VIT),
    "resnet50": Model(build_small_resnet, images(3, 64, 64), ("image",)),
    "vae": shrink("vae", images(4, 8, 8), **VAE),
    "vae1024": shrink("vae1024", images(4, 32, 32), **VAE),
    "vae_encoder": shrink("vae_encoder", images(3, 16, 16), **VAE),
    "vae_attention": shrink("vae_attention", images(1, 256, 64, count=3)),
    "raft": Model(build_small_raft, images(3, 128, 128, count=2), ("frame1", "frame2")),
}

BY_SIZE = {"small": SMALL, "full": FULL}
