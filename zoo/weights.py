"""Seeded weights with which every layer shows in the result.

A library's own initial weights are made for training. Their zero biases, unit norms and residual
branches scaled by 0 would hide a wrong bias, a wrong norm or a whole wrong branch.
"""

from collections.abc import Sequence

import torch
from torch.nn.modules.batchnorm import _BatchNorm


def draw_parameters(module: torch.nn.Module) -> None:
    for name, parameter in module.named_parameters():
        if not parameter.is_floating_point() or parameter.numel() == 0:
            continue
        if parameter.squeeze().dim() > 1:
            fan_in = parameter.squeeze()[0].numel()
            parameter.normal_(0, fan_in**-0.5)
        elif "bias" in name.rpartition(".")[2]:
            parameter.normal_(0, 0.1)
        elif parameter.min() == parameter.max():  # a scale
            parameter.uniform_(0.7, 1.3)


def fit_statistics(norm: _BatchNorm, arguments: tuple[torch.Tensor]) -> None:
    """The variance over all channels is mixed in, so that a flat channel is not magnified."""
    channels = arguments[0].transpose(0, 1).flatten(1)
    norm.running_mean = channels.mean(1)
    norm.running_var = (channels.var(1, correction=0) + channels.var()) / 2


def seed_weights(module: torch.nn.Module, example: Sequence[torch.Tensor]) -> None:
    """Draws the parameters again, and fits the batch norms to `example`."""
    norms = [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]
    hooks = [norm.register_forward_pre_hook(fit_statistics) for norm in norms]
    with torch.no_grad():
        draw_parameters(module)
        module(*example)
    for hook in hooks:
        hook.remove()
