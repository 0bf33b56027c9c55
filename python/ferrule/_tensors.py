"""Tensors on their way in and out, for all but the dense NumPy arrays that the extension reads."""

import functools
import importlib
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ferrule import _runtime
from ferrule._errors import InvalidError, UnsupportedError

if TYPE_CHECKING:
    import torch

# The owner, the address, the bytes, the fr_dtype, the shape, and the device or 0 for the host.
Description: TypeAlias = tuple[object, int, int, int, tuple[int, ...], int]


def _long_name(short: str) -> str:
    """Such as float32 for f32 and float8_e5m2 for f8E5M2, as NumPy and PyTorch have them."""
    families = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}
    parts = re.fullmatch(r"(bf|[fiuc])(\d+)(.*)", short)
    if not parts:
        return short
    return f"{families[parts[1]]}{parts[2]}_{parts[3].lower()}".rstrip("_")


DTYPE_NAMES = {
    number: _long_name(short) for number in range(256) if (short := _runtime.dtype_name(number))
}
DTYPE_NUMBERS = {name: number for number, name in DTYPE_NAMES.items()}


@functools.cache
def _number_of(dtype: object) -> int:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPE_NUMBERS:
        raise InvalidError(f"has the element type {name}, which no module takes")
    return DTYPE_NUMBERS[name]


# ---- Inputs


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _describe_torch(tensor: "torch.Tensor") -> Description:
    if not tensor.is_cpu:
        raise InvalidError(f"is on the device {tensor.device}, which no module runs on")
    if tensor.is_sparse or tensor.is_nested:
        raise InvalidError("is not a dense tensor")
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return dense, dense.data_ptr(), dense.nbytes, _number_of(dense.dtype), dense.shape, 0


def _as_array(value: Any, dtype: str) -> np.ndarray:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError) as error:  # as for the types that NumPy itself lacks
            if not hasattr(value, "__array__"):
                raise InvalidError(f"cannot be read through DLPack: {error}") from error
    if not isinstance(value, int | float | list | tuple):
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            raise InvalidError(f"must be a tensor, but is {type(value).__name__}")
        return array
    # Python's numbers have no width, so they take the input's type if they are of its kind.
    try:
        array = np.array(value)
        kinds = "biuf" if "float" in dtype else "b" if dtype == "bool" else "biu"
        fits = array.dtype.kind in kinds or array.size == 0
        return np.array(value, _numpy_dtype(dtype)) if fits else array
    except (OverflowError, ValueError) as error:
        raise InvalidError(f"cannot be made a tensor of {dtype}: {error}") from error


def describe(value: Any, dtype: str) -> Description:
    """Copies only what is not dense. An error's message is to follow the input's name."""
    if is_torch(value):
        return _describe_torch(value)
    array = _as_array(value, dtype)
    array = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    address = array.__array_interface__["data"][0]
    return array, address, array.nbytes, _number_of(array.dtype), array.shape, 0


def as_mutable(value: Any, dtype: str) -> Any:
    """An array or a tensor through which `value` itself can be written."""
    if is_torch(value):
        return value
    is_number = isinstance(value, int | float | list | tuple | np.generic)
    array = _as_array(value, dtype)
    if is_number or not array.flags.writeable:
        raise InvalidError("is changed in place, so it must be a tensor that can be written to")
    return array


def write_back(target: Any, dense: Any) -> None:
    """After a call that changed `dense`, the owner in the description of `target`."""
    if is_torch(target):
        sys.modules["torch"].autograd.graph.increment_version(target)
    if dense is not target:
        (target.data if is_torch(target) else target)[...] = dense


# ---- Results


def _numpy_dtype(name: str) -> np.dtype:
    if hasattr(np, name):
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
        return np.dtype(scalar)
    except (ImportError, AttributeError):
        raise UnsupportedError(f"NumPy has no {name}\n  hint: pip install ml_dtypes") from None


def _torch_dtype(name: str) -> "torch.dtype":
    dtype: torch.dtype | None = getattr(sys.modules["torch"], name, None)
    if dtype is None:
        raise UnsupportedError(f"PyTorch has no {name}\n  hint: pass NumPy arrays")
    return dtype


def _torch_tensor(shape: tuple[int, ...], dtype: "torch.dtype", memory: object) -> Any:
    torch = sys.modules["torch"]
    if 0 in shape:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(memory, dtype=dtype).resize_(shape)


class Library(NamedTuple):
    """Where results are to live."""

    make: Callable[[tuple[int, ...], Any, Any], Any]
    dtype_named: Callable[[str], object]


NUMPY = Library(np.ndarray, _numpy_dtype)
TORCH = Library(_torch_tensor, _torch_dtype)
