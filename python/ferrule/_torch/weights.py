"""Notices changes to the tensors that have been packed into a module."""

import weakref
from collections.abc import Callable, Sequence

import torch

from ferrule import _compiler


def _span(tensor: torch.Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    if tensor.numel() == 0:
        return 0
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


class Watch:
    """Keeps no tensor alive. Dynamo's guards see to it that shapes and strides stay the same.

    PyTorch counts in-place operations, but not those through `.data` or NumPy, or in inference
    mode. Those show in a hash of the contents, which samples large tensors unless `whole`.
    """

    def __init__(
        self, tensors: Sequence[torch.Tensor], whole: bool, on_release: Callable[[], None]
    ) -> None:
        self._whole = whole
        self._spans = [_span(tensor) for tensor in tensors]
        self._storages = [
            weakref.ref(tensor.untyped_storage(), lambda _: on_release()) for tensor in tensors
        ]
        self._state = self._look(tensors)

    def _look(self, tensors: Sequence[torch.Tensor]) -> tuple[list[int], ...]:
        addresses = [tensor.data_ptr() for tensor in tensors]
        try:
            counts = [tensor._version for tensor in tensors]
        except RuntimeError:
            counts = [0 if tensor.is_inference() else tensor._version for tensor in tensors]
        return addresses, counts, _compiler.fingerprints(addresses, self._spans, self._whole)

    def is_unchanged(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Holds only until `on_release` is called: a new storage may get the address of the old."""
        return self._look(tensors) == self._state

    def changes(self, tensors: Sequence[torch.Tensor]) -> list[bool]:
        now, before = zip(*self._look(tensors), strict=True), zip(*self._state, strict=True)
        return [
            new != old or storage() is None
            for new, old, storage in zip(now, before, self._storages, strict=True)
        ]
