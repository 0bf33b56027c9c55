"""Denoisers and an autoencoder from diffusers."""

from typing import Any

import torch

from zoo.model import MODERN, Input, Model, at, floats, integers
from zoo.models.libraries import by_keyword, construct

TWO_LEVELS: dict[str, Any] = {
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "norm_num_groups": 4,
}
ONE_BLOCK: dict[str, Any] = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 16}


def places(count: int) -> Input:
    return Input((count, 3), lambda shape: torch.randint(8, shape).float())


DIFFUSION = {
    "unet": Model(
        construct(
            "diffusers:UNet2DModel",
            **TWO_LEVELS,
            down_block_types=("DownBlock2D",) * 2,
            up_block_types=("UpBlock2D",) * 2,
        ),
        (floats("batch", 3, 16, 16), integers("batch", below=100)),
        at("batch", (2,), (1,), (3,)),
    ),
    "conditional_unet": Model(
        construct(
            "diffusers:UNet2DConditionModel",
            **TWO_LEVELS,
            down_block_types=("DownBlock2D",) * 2,
            up_block_types=("UpBlock2D",) * 2,
            cross_attention_dim=24,
        ),
        (floats(2, 4, 12, 10), integers(2, below=100), floats(2, 7, 24)),
    ),
    "vae_decoder": Model(
        construct(
            "diffusers:AutoencoderKL",
            **TWO_LEVELS,
            down_block_types=("DownEncoderBlock2D",) * 2,
            up_block_types=("UpDecoderBlock2D",) * 2,
        ),
        (floats(1, 4, "height", "width"),),
        at("height width", (6, 10), (8, 8), (13, 3)),
        lambda vae, latents: vae.decode(latents),
    ),
    "dit": Model(
        construct(
            "diffusers:DiTTransformer2DModel", **ONE_BLOCK, sample_size=8, num_embeds_ada_norm=10
        ),
        (floats(2, 4, 8, 8), integers(2, below=100), integers(2, below=10)),
    ),
    "flux": Model(
        construct(
            "diffusers:FluxTransformer2DModel",
            **ONE_BLOCK,
            num_single_layers=1,
            in_channels=8,
            joint_attention_dim=24,
            pooled_projection_dim=12,
            axes_dims_rope=(4, 6, 6),
        ),
        (
            floats(1, 20, 8),
            floats(1, 7, 24),
            floats(1, 12),
            Input((1,), lambda shape: torch.rand(shape) / 10),
            places(20),
            places(7),
        ),
        call=by_keyword(
            "hidden_states",
            "encoder_hidden_states",
            "pooled_projections",
            "timestep",
            "img_ids",
            "txt_ids",
        ),
        routes=MODERN,
    ),
}
