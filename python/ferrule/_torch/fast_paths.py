"""The fused operators that `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` choose in
inference, in plain ones. `torch.export` never meets them, but Dynamo does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

KEY_PADDING = 1  # the type of a mask of [batch, keys]; the others broadcast as they are


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    q, k, v = (
        torch.unflatten(functional.linear(x, weight, bias), -1, (heads, -1)).transpose(1, 2)
        for x, weight, bias in zip(
            (query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True
        )
    )
    scores = q @ k.transpose(2, 3) * (width // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == KEY_PADDING else mask
        scores = scores.masked_fill(hidden.to(torch.bool), -torch.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, query.new_empty(0)
    return result, weights.mean(1) if average_weights else weights


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(y: Tensor) -> Tensor:
        weights = qkv_weight, qkv_bias, out_weight, out_bias
        return _attention(y, y, y, width, heads, *weights, mask, False, mask_type=mask_type)[0]

    def feed_forward(y: Tensor) -> Tensor:
        y = functional.linear(y, up_weight, up_bias)
        return functional.linear(
            functional.gelu(y) if use_gelu else y.relu(), down_weight, down_bias
        )

    def residual(
        y: Tensor, step: Callable[[Tensor], Tensor], weight: Tensor, bias: Tensor
    ) -> Tensor:
        if norm_first:
            return y + step(functional.layer_norm(y, (width,), weight, bias, eps))
        return functional.layer_norm(y + step(y), (width,), weight, bias, eps)

    x = residual(x, attend, norm_weight_1, norm_bias_1)
    return residual(x, feed_forward, norm_weight_2, norm_bias_2)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
