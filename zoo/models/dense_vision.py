"""Detectors, and models that give a value for each pixel: classes, depth or motion."""

from typing import Any

import torch
from torch import nn

from zoo.model import MODERN, Input, Model, at, floats
from zoo.models.libraries import (
    BLOCK,
    ENCODER_DECODER,
    by_keyword,
    construct,
    find,
    from_transformers,
)
from zoo.models.vision import IMAGE_SIZES, IMAGES, PATCHES, one_size

CHANNELS = 32
RESNET = {
    "model_type": "resnet",
    "embedding_size": 16,
    "hidden_sizes": [16, 32],
    "depths": [1, 1],
    "layer_type": "basic",
    "out_indices": [1, 2],
}
LOCATE = by_keyword("pixel_values", result="logits pred_boxes")
LABEL = by_keyword("pixel_values", result="logits")


class Backbone(nn.Module):
    """Two maps of features, at strides 4 and 8, under the names that a head asks for."""

    out_channels = CHANNELS

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.names = names
        self.fine = nn.Sequential(nn.Conv2d(3, CHANNELS, 5, 4, 2), nn.ReLU())
        self.coarse = nn.Sequential(nn.Conv2d(CHANNELS, CHANNELS, 3, 2, 1), nn.ReLU())

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        fine = self.fine(images)
        return dict(zip(self.names, (fine, self.coarse(fine)), strict=True))


def detector(name: str, ratios: tuple[float, ...] = (0.5, 1, 2), **config: Any) -> Any:
    """One of torchvision's, on a feature pyramid."""
    pyramid = find("torchvision.ops:FeaturePyramidNetwork")([CHANNELS] * 2, CHANNELS)
    backbone: Any = nn.Sequential(Backbone("0", "1"), pyramid)
    backbone.out_channels = CHANNELS
    anchors = find("torchvision.models.detection.rpn:AnchorGenerator")([[12], [24]], [ratios] * 2)
    config["rpn_anchor_generator" if name.endswith("RCNN") else "anchor_generator"] = anchors
    architecture = find(f"torchvision.models.detection:{name}")
    return architecture(backbone, num_classes=4, min_size=64, max_size=96, **config)


def two_stages(name: str) -> Model:
    """The whole detector, from resizing to suppression. Only TorchScript's exporter writes that."""
    limits: dict[str, Any] = {"rpn_pre_nms_top_n_test": 30, "rpn_post_nms_top_n_test": 12}
    return Model(
        lambda: detector(name, box_detections_per_img=5, **limits),
        (Input((3, "height", "width"), torch.rand),),
        at("height width", (50, 60), (80, 70), (64, 64)),
        lambda network, image: network([image]),
        routes=("onnx_legacy",),
    )


def score_anchors(network: Any, images: torch.Tensor) -> Any:
    return network.head(list(network.backbone(images).values()))


def deeplab_v3() -> Any:
    models = find("torchvision.models.segmentation.deeplabv3")
    return models.DeepLabV3(Backbone("aux", "out"), models.DeepLabHead(CHANNELS, 5, (2, 12)))


def fcn() -> Any:
    models = find("torchvision.models.segmentation.fcn")
    return models.FCN(Backbone("aux", "out"), *(models.FCNHead(CHANNELS, 5) for _ in range(2)))


def lraspp() -> Any:
    return find("torchvision.models.segmentation:LRASPP")(Backbone("low", "high"), 32, 32, 5)


DETECTORS = {
    "retinanet": one_size(lambda: detector("RetinaNet"), call=score_anchors),
    "fcos": Model(lambda: detector("FCOS", ratios=(1,)), IMAGES, IMAGE_SIZES, score_anchors),
    "faster_rcnn": two_stages("FasterRCNN"),
    "mask_rcnn": two_stages("MaskRCNN"),
    "yolos": one_size(
        from_transformers(
            "YolosForObjectDetection",
            **BLOCK,
            image_size=[32, 48],
            patch_size=8,
            num_detection_tokens=7,
        ),
        40,
        call=LOCATE,
    ),
    "detr": one_size(
        from_transformers(
            "DetrForObjectDetection", **ENCODER_DECODER, backbone_config=RESNET, num_queries=7
        ),
        32,
        call=LOCATE,
    ),
    "deformable_detr": one_size(
        from_transformers(
            "DeformableDetrForObjectDetection",
            **{**ENCODER_DECODER, "d_model": 64},
            backbone_config=RESNET,
            num_queries=7,
            num_feature_levels=2,
            tie_word_embeddings=False,
        ),
        call=LOCATE,
        routes=MODERN,
    ),
}

SEGMENTERS = {
    "fcn": Model(fcn, IMAGES, IMAGE_SIZES),
    "deeplab_v3": Model(deeplab_v3, IMAGES, IMAGE_SIZES),
    "lraspp": Model(lraspp, IMAGES, IMAGE_SIZES),
    "segformer": Model(
        from_transformers(
            "SegformerForSemanticSegmentation",
            num_encoder_blocks=2,
            depths=[1, 1],
            sr_ratios=[4, 1],
            hidden_sizes=[16, 32],
            decoder_hidden_size=24,
        ),
        IMAGES,
        IMAGE_SIZES,
        LABEL,
    ),
    "upernet": one_size(
        from_transformers(
            "UperNetForSemanticSegmentation",
            backbone_config=RESNET,
            hidden_size=24,
            use_auxiliary_head=False,
        ),
        48,
        call=LABEL,
    ),
    "sam": Model(
        from_transformers(
            "SamModel",
            vision_config={
                **PATCHES,
                "output_channels": 32,
                "window_size": 3,
                "global_attn_indexes": [],
                "num_pos_feats": 16,
                "mlp_dim": 80,
            },
            prompt_encoder_config={"hidden_size": 32, "image_size": 32, "patch_size": 8},
            mask_decoder_config={
                "hidden_size": 32,
                "num_hidden_layers": 1,
                "num_attention_heads": 2,
                "mlp_dim": 48,
                "iou_head_hidden_dim": 16,
            },
        ),
        (floats(1, 3, 32, 32), Input((1, 2, 3, 2), lambda shape: 32 * torch.rand(shape))),
        call=by_keyword("pixel_values", "input_points", result="pred_masks"),
    ),
    "raft": Model(
        construct("torchvision.models.optical_flow:raft_small"),
        (floats(1, 3, 128, 128),) * 2,
        call=lambda network, *frames: network(*frames, num_flow_updates=1),
    ),
}
