"""What a row of the zoo is made of: a builder, its inputs, and the sizes to run it at."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

Sizes = Mapping[str, int]

ROUTES = {"pt2": "model.pt2", "onnx": "model.onnx", "onnx_legacy": "model.onnx"}
MODERN = ("pt2", "onnx")  # for a model that the TorchScript exporter cannot write
VOCABULARY = 211


@dataclass(frozen=True)
class Input:
    """An input of a model. An axis is a number, or the name of a dynamic size."""

    axes: tuple[int | str, ...]
    fill: Callable[[tuple[int, ...]], torch.Tensor]

    def make(self, sizes: Sizes) -> torch.Tensor:
        return self.fill(tuple(sizes[a] if isinstance(a, str) else a for a in self.axes))

    def dynamic_axes(self) -> dict[int, str]:
        return {axis: name for axis, name in enumerate(self.axes) if isinstance(name, str)}


def floats(*axes: int | str) -> Input:
    return Input(axes, torch.randn)


def integers(*axes: int | str, below: int) -> Input:
    return Input(axes, lambda shape: torch.randint(below, shape))


def tokens(*axes: int | str) -> Input:
    """Token ids, none of them special."""
    return Input(axes, lambda shape: torch.randint(4, VOCABULARY, shape))


def padding_mask(batch: int | str, length: int | str) -> Input:
    """An attention mask in which each text is shorter than the one before."""

    def fill(shape: tuple[int, ...]) -> torch.Tensor:
        lengths = (shape[1] - 2 * torch.arange(shape[0])).clamp(min=1)
        return (torch.arange(shape[1]) < lengths[:, None]).long()

    return Input((batch, length), fill)


def at(names: str, *rows: tuple[int, ...]) -> tuple[Sizes, ...]:
    """The sizes of each run. The first is traced, so its sizes differ and none is 1."""
    return tuple(dict(zip(names.split(), row, strict=True)) for row in rows)


def call_in_order(network: Any, *inputs: torch.Tensor) -> Any:
    return network(*inputs)


@dataclass(frozen=True)
class Model:
    build: Callable[[], Any]  # imports the library that it needs, since these take seconds to load
    inputs: tuple[Input, ...]
    sizes: tuple[Sizes, ...] = ({},)
    call: Callable[..., Any] = call_in_order
    routes: tuple[str, ...] = tuple(ROUTES)


class Flattened(torch.nn.Module):
    """A module that returns, as a tuple, every tensor in what `call` makes of its inputs."""

    def __init__(self, network: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = pytree.tree_leaves(self.call(self.network, *inputs))
        return tuple(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))
