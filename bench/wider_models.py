"""The wider set of benchmark models: other architectures at real size, and single operators."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from bench import catalog
from bench.models import Forward, Inputs, Model, images, tokens, with_batch_statistics


def with_varied_constants(model: nn.Module) -> nn.Module:
    """Biases and scales start as all 0 or all 1, which an engine could drop. Trained ones vary."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("layer_scale"):  # at ConvNeXt's initial 1e-6 no block would matter
                parameter.fill_(0.3)
            if parameter.numel() > 1 and parameter.min() == parameter.max():
                parameter.add_(0.05 * torch.randn_like(parameter))
    return model


def build_classifier(name: str) -> nn.Module:
    from torchvision.models import get_model

    return with_batch_statistics(with_varied_constants(get_model(name)), image_size=224)


def build_lraspp() -> nn.Module:
    from torchvision.models.segmentation import lraspp_mobilenet_v3_large

    lraspp = with_varied_constants(lraspp_mobilenet_v3_large(weights_backbone=None))
    return Forward(with_batch_statistics(lraspp, 256), lambda model, image: model(image)["out"])


class UNet(nn.Module):
    """Two 3x3 convolutions a level, pooling on the way down and transposed convolutions up."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512), classes: int = 2) -> None:
        super().__init__()
        rising = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.down = nn.ModuleList(map(self.level, (3, *widths), widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in rising)
        self.up = nn.ModuleList(self.level(a, b) for a, b in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def level(inputs: int, width: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in inputs, width:
            convolution = nn.Conv2d(channels, width, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for level in self.down:
            skips.append(level(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for enlarge, level in zip(self.enlarge, self.up, strict=True):
            x = level(torch.cat([skips.pop(), enlarge(x)], dim=1))
        scores: torch.Tensor = self.head(x)
        return scores


def build_unet() -> nn.Module:
    return with_batch_statistics(with_varied_constants(UNet()), image_size=128)


def hidden_state_of(encoder: nn.Module) -> Forward:
    return Forward(with_varied_constants(encoder), lambda model, x: model(x).last_hidden_state)


def build_bert() -> nn.Module:
    from transformers import BertConfig, BertModel

    return hidden_state_of(BertModel(BertConfig(), add_pooling_layer=False))


def build_distilbert() -> nn.Module:
    from transformers import DistilBertConfig, DistilBertModel

    return hidden_state_of(DistilBertModel(DistilBertConfig()))


def build_t5_encoder() -> nn.Module:
    from transformers import T5Config, T5EncoderModel

    return hidden_state_of(T5EncoderModel(T5Config()))  # the defaults are T5-small's


def build_whisper_encoder() -> nn.Module:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    return hidden_state_of(WhisperEncoder(WhisperConfig()))  # the defaults are Whisper-tiny's


def build_narrow_encoder(layers: int) -> nn.Module:
    """Its weights are few, so that compiling it measures the passes and not the disk."""
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 256}
    config = BertConfig(vocab_size=100, num_hidden_layers=layers, **sizes)
    return hidden_state_of(BertModel(config, add_pooling_layer=False))


def sequence_of(recurrent: nn.Module) -> Forward:
    return Forward(recurrent, lambda model, steps: model(steps)[0])


def build_lstm() -> nn.Module:
    return sequence_of(nn.LSTM(256, 512, num_layers=2, batch_first=True))


def build_gru() -> nn.Module:
    return sequence_of(nn.GRU(128, 256, num_layers=2, batch_first=True, bidirectional=True))


def model_of(build: Callable[[], nn.Module], make_runs: Callable[[], list[Inputs]]) -> Model:
    """The older exporter is quicker, and keeps a recurrent layer as one operator."""
    return Model(build, make_runs, ("input",), legacy_exporter=True)


def classifier(name: str) -> Model:
    return model_of(partial(build_classifier, name), images(3, 224, 224))


SENTENCE = tokens((1, 128), vocabulary=30000)

WIDER_MODELS = {
    "mobilenet_v2": classifier("mobilenet_v2"),
    "mobilenet_v3_small": classifier("mobilenet_v3_small"),
    "efficientnet_b0": classifier("efficientnet_b0"),
    "shufflenet_v2": classifier("shufflenet_v2_x1_0"),
    "squeezenet": classifier("squeezenet1_1"),
    "resnet18": classifier("resnet18"),
    "densenet121": classifier("densenet121"),
    "regnet_y_800mf": classifier("regnet_y_800mf"),
    "convnext_tiny": classifier("convnext_tiny"),
    "swin_t": classifier("swin_t"),
    "bert": model_of(build_bert, SENTENCE),
    "distilbert": model_of(build_distilbert, SENTENCE),
    "t5_encoder": model_of(build_t5_encoder, SENTENCE),
    "whisper_encoder": model_of(build_whisper_encoder, images(80, 3000)),
    "lstm": model_of(build_lstm, images(100, 256)),
    "gru": model_of(build_gru, images(100, 128)),
    "lraspp": model_of(build_lraspp, images(3, 512, 512)),
    "unet": model_of(build_unet, images(3, 256, 256)),
}

# The last three move 268 MB a call, far more than a cache holds.
OPERATORS = {
    "matmul_1024": model_of(lambda: nn.Linear(1024, 1024, bias=False), images(1024, 1024)),
    "matmul_one_row": model_of(lambda: nn.Linear(4096, 16384, bias=False), images(4096)),
    "softmax": model_of(lambda: nn.Softmax(dim=-1), images(8192, 4096)),
    "layer_norm": model_of(lambda: with_varied_constants(nn.LayerNorm(4096)), images(8192, 4096)),
}

DEPTHS = {
    name: model_of(partial(build_narrow_encoder, layers), tokens((1, 32), vocabulary=100))
    for name, layers in catalog.DEPTHS.items()
}
