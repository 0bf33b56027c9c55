"""Classifiers of images and video, from torchvision, timm and transformers."""

from typing import Any

from torch import nn

from zoo.model import MODERN, Model, at, floats
from zoo.models.libraries import (
    BLOCK,
    Builder,
    by_keyword,
    construct,
    find,
    from_timm,
    from_transformers,
)

IMAGES = (floats("batch", 3, "height", "width"),)
IMAGE_SIZES = at("batch height width", (2, 72, 80), (1, 64, 64), (3, 97, 71))


def any_size(build: Builder) -> Model:
    return Model(build, IMAGES, IMAGE_SIZES)


def any_batch(build: Builder, side: int = 32, **fields: Any) -> Model:
    return Model(build, (floats("batch", 3, side, side),), at("batch", (2,), (1,), (5,)), **fields)


def one_size(build: Builder, side: int = 64, **fields: Any) -> Model:
    return Model(build, (floats(1, 3, side, side),), **fields)


def resnet(block: str = "BasicBlock", **config: Any) -> Any:
    models = find("torchvision.models.resnet")
    return models.ResNet(getattr(models, block), [1, 1, 1, 1], num_classes=10, **config)


def vgg() -> Any:
    models = find("torchvision.models.vgg")
    network = models.VGG(models.make_layers([16, "M", 24, 24, "M"]), init_weights=False)
    network.classifier = nn.Sequential(nn.Linear(24 * 49, 64), nn.ReLU(), nn.Linear(64, 10))
    return network


def googlenet() -> Any:
    network = find("torchvision.models:GoogLeNet")(10, aux_logits=False, init_weights=False)
    for stage in "3b", "4a", "4b", "4c", "4d", "4e", "5a", "5b":
        setattr(network, f"inception{stage}", nn.Identity())
    network.fc = nn.Linear(256, 10)
    return network


def squeezenet() -> Any:
    network = find("torchvision.models:SqueezeNet")("1_1", 10)
    network.features, network.classifier[1] = network.features[:7], nn.Conv2d(256, 10, 1)
    return network


def mobilenet_v3() -> Any:
    models = find("torchvision.models.mobilenetv3")
    rows = [(16, 3, 16, 16, True, "RE", 2), (16, 3, 72, 24, False, "RE", 2)]
    rows += [(24, 5, 96, 24, True, "HS", 1)]
    blocks = [models.InvertedResidualConfig(*row, dilation=1, width_mult=1) for row in rows]
    return models.MobileNetV3(blocks, 64, num_classes=10)


def efficientnet_v2() -> Any:
    models = find("torchvision.models.efficientnet")
    blocks = [models.FusedMBConvConfig(2, 3, 2, 16, 24, 1), models.MBConvConfig(4, 5, 2, 24, 40, 2)]
    return models.EfficientNet(blocks, 0.1, num_classes=10, last_channel=64)


def convnext() -> Any:
    models = find("torchvision.models.convnext")
    blocks = [models.CNBlockConfig(24, 48, 1), models.CNBlockConfig(48, None, 1)]
    return models.ConvNeXt(blocks, num_classes=10)


def regnet() -> Any:
    models = find("torchvision.models.regnet")
    blocks = models.BlockParams([1, 1], [24, 56], [8, 8], [1.0, 1.0], [2, 2], se_ratio=0.25)
    return models.RegNet(blocks, num_classes=10)


def swin_v2() -> Any:
    models = find("torchvision.models.swin_transformer")
    parts = {"block": models.SwinTransformerBlockV2, "downsample_layer": models.PatchMergingV2}
    return models.SwinTransformer([4, 4], 24, [2, 1], [2, 4], [4, 4], num_classes=10, **parts)


def r2plus1d() -> Any:
    models = find("torchvision.models.video.resnet")
    network = models.VideoResNet(
        models.BasicBlock, [models.Conv2Plus1D] * 4, [1] * 4, models.R2Plus1dStem
    )
    network.layer3, network.layer4, network.fc = nn.Identity(), nn.Identity(), nn.Linear(128, 10)
    return network


def nfnet() -> Any:
    models = find("timm.models.nfnet")
    config = models._dm_nfnet_cfg(depths=(1, 1), channels=(256, 256))
    return models.NormFreeNet(config, num_classes=10)


SMALL_VIT: dict[str, Any] = {"img_size": 32, "patch_size": 8, "embed_dim": 48, "depth": 1}
PATCHES: dict[str, Any] = {**BLOCK, "image_size": 32, "patch_size": 8}
MOBILE_BLOCKS = [[1, 16, 1, 1], [6, 24, 2, 2]]
GHOST_BLOCKS = [[[3, 16, 16, 0, 1]], [[5, 48, 24, 0.25, 2]]]

CLASSIFIERS = {
    "resnet": any_size(resnet),
    "resnext": one_size(lambda: resnet("Bottleneck", groups=4, width_per_group=4)),
    "vgg": any_batch(vgg, 40, routes=MODERN),
    "googlenet": one_size(googlenet, 75),
    "densenet": any_size(construct("torchvision.models:DenseNet", 12, (2, 1), 24, num_classes=10)),
    "squeezenet": one_size(squeezenet, 38),
    "shufflenet_v2": any_batch(
        construct("torchvision.models:ShuffleNetV2", [2, 1, 1], [24, 28, 52, 60, 64], 10), 64
    ),
    "mobilenet_v2": any_size(construct("torchvision.models:MobileNetV2", 10, 1, MOBILE_BLOCKS)),
    "mobilenet_v3": one_size(mobilenet_v3),
    "efficientnet_v2": one_size(efficientnet_v2),
    "convnext": any_size(convnext),
    "regnet": one_size(regnet),
    "vit": any_batch(
        construct("torchvision.models:VisionTransformer", 32, 8, 1, 4, 48, 80), routes=MODERN
    ),
    "swin_v2": one_size(swin_v2, 40),
    "maxvit": one_size(
        construct("torchvision.models:MaxVit", (32, 32), 16, 4, [32], [1], 8, 0), 32
    ),
    "r2plus1d": Model(r2plus1d, (floats(1, 3, 4, 20, 20),)),
    "mlp_mixer": any_batch(
        construct("timm.models:MlpMixer", 10, 32, patch_size=8, num_blocks=1, embed_dim=48)
    ),
    "beit": one_size(from_timm("beit_base_patch16_224", **SMALL_VIT), 32),
    "eva02": any_batch(from_timm("eva02_tiny_patch14_224", **SMALL_VIT)),
    "xcit": one_size(from_timm("xcit_nano_12_p8_224", **SMALL_VIT, cls_attn_layers=1), 32),
    "cait": one_size(from_timm("cait_xxs24_224", **SMALL_VIT, depth_token_only=1), 32),
    "volo": one_size(
        construct(
            "timm.models:VOLO", (1, 1), 32, embed_dims=(24, 48), num_heads=(2, 4), num_classes=10
        ),
        32,
        routes=MODERN,
    ),
    "poolformer": any_size(
        construct("timm.models:MetaFormer", num_classes=10, depths=(1, 1), dims=(24, 40))
    ),
    "focalnet": one_size(
        construct("timm.models:FocalNet", num_classes=10, depths=(1,), embed_dim=24)
    ),
    "nfnet": one_size(nfnet, 45),
    "ghostnet": one_size(construct("timm.models:GhostNet", GHOST_BLOCKS, 10)),
    "resnest": one_size(from_timm("resnest14d", channels=(16, 16, 32, 32))),
    "dinov2": Model(
        from_transformers("Dinov2Model", **PATCHES),
        IMAGES,
        at("batch height width", (2, 40, 56), (1, 64, 24), (3, 16, 80)),
        by_keyword("pixel_values"),
    ),
}
