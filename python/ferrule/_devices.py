"""Tensors in a GPU's memory: our own, and other libraries' through DLPack."""

import functools
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ferrule import _runtime
from ferrule._errors import InvalidError
from ferrule._tensors import (
    DTYPE_NAMES,
    DTYPE_NUMBERS,
    NUMPY,
    TORCH,
    Description,
    Library,
    describe,
    is_torch,
)

_DLPACK_CPU = 1
_DLPACK_KINDS = {"cuda": 2, "opencl": 4, "hip": 10}
# Those whose memory can be shared, with managed memory as CUDA's. An OpenCL buffer belongs to the
# context of the library that made it.
_SHARED_KINDS = {2: "cuda", 13: "cuda", 10: "hip"}
# How DLPack names the stream that our own streams wait for.
_DEFAULT_STREAMS = {"cuda": 1, "hip": 0}

_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
# The code and the bits.
_DLPACK_TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    **{f"float8_{name}": (code, 8) for code, name in enumerate(_FLOAT8, 7)},
}
_TYPE_NAMES = {(*coded, 1): name for name, coded in _DLPACK_TYPES.items()}


class Device(NamedTuple):
    handle: int  # 0 for the CPU
    kind: str
    number: int
    name: str
    target: str


@functools.cache
def _device_at(handle: int) -> Device:
    return Device(handle, *_runtime.describe_device(handle))


def find_device(name: object) -> Device:
    """Takes a name or a `torch.device`. PyTorch for ROCm calls AMD's GPUs "cuda"."""
    text = str(name)
    if not isinstance(name, str) and getattr(
        getattr(sys.modules.get("torch"), "version", None), "hip", None
    ):
        text = text.replace("cuda", "hip")
    return _device_at(_runtime.find_device(text))


class DeviceTensor:
    """A dense tensor in a GPU's memory, from `to_device`, a call, or a module's state."""

    def __init__(self, shape: tuple[int, ...], dtype: str, memory: object) -> None:
        self.shape = shape
        self.dtype = dtype  # as NumPy and PyTorch call it, such as "float32"
        self._memory = memory
        handle, self._address, self.nbytes = _runtime.place_of(memory)
        self._device = _device_at(handle)

    @property
    def device(self) -> str:
        return self._device.name

    def __repr__(self) -> str:
        sizes = ",".join(map(str, self.shape))
        return f"<ferrule.DeviceTensor {self.dtype}[{sizes}] on {self.device}>"

    def numpy(self) -> np.ndarray:
        """A copy on the host."""
        dtype: Any = NUMPY.dtype_named(self.dtype)
        array = np.empty(self.shape, dtype)
        _runtime.copy((0, array.ctypes.data), (self._device.handle, self._address), array.nbytes)
        return array

    def assign(self, value: Any) -> None:
        """Overwrites the elements with those of a tensor of the same type and shape."""
        try:
            _owner, address, size, dtype, shape, device = describe_anywhere(value, self.dtype)
        except InvalidError as error:
            raise InvalidError(f"the value {error}") from None
        if (DTYPE_NAMES[dtype], tuple(shape)) != (self.dtype, self.shape):
            raise InvalidError(f"cannot assign {DTYPE_NAMES[dtype]}{list(shape)} to {self}")
        if (device, address) != (self._device.handle, self._address):
            _runtime.copy((self._device.handle, self._address), (device, address), size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError(f"{self} can reach the host only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_KINDS[self._device.kind], self._device.number

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Any stream may use it at once, since a call returns only when the GPU has finished."""
        own = self.__dlpack_device__()
        if dl_device and dl_device[0] == _DLPACK_CPU and copy is not False:
            return self.numpy().__dlpack__()
        if own[0] not in _SHARED_KINDS or tuple(dl_device or own) != own:
            raise BufferError(f"{self} cannot be shared with that device; numpy() copies it")
        if self.dtype not in _DLPACK_TYPES:
            raise BufferError(f"DLPack has no {self.dtype} of a byte each")
        source = to_device(self, self.device) if copy else self
        coded = _DLPACK_TYPES[self.dtype]
        return _runtime.make_dlpack(source._memory, source._address, own, coded, self.shape)


def to_device(value: Any, device: object) -> DeviceTensor:
    """Copies a tensor to a device such as "cuda" or "opencl:1"."""
    place = find_device(device)
    if not place.handle:
        raise InvalidError("to_device needs a GPU; numpy() brings a tensor back")
    try:
        _owner, address, size, dtype, shape, source = describe_anywhere(value, "")
    except InvalidError as error:
        raise InvalidError(f"the value {error}") from None
    tensor = DeviceTensor(tuple(shape), DTYPE_NAMES[dtype], _runtime.allocate(place.handle, size))
    _runtime.copy((place.handle, tensor._address), (source, address), size)
    return tensor


def is_on_gpu(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return False
    if is_torch(value):
        return bool(value.is_cuda)
    if isinstance(value, DeviceTensor):
        return True
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _SHARED_KINDS


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...] | None) -> bool:
    return (
        strides is None
        or 0 in shape
        or all(n == 1 or strides[k] == math.prod(shape[k + 1 :]) for k, n in enumerate(shape))
    )


def _describe_dlpack(value: Any) -> Description:
    """The producer makes the default stream wait for its work, and ours wait for that stream."""
    coded_kind, number = value.__dlpack_device__()
    device = find_device(f"{_SHARED_KINDS[coded_kind]}:{number}")
    try:
        capsule = value.__dlpack__(stream=_DEFAULT_STREAMS[device.kind])
    except (BufferError, RuntimeError) as error:
        raise InvalidError(f"cannot be read through DLPack: {error}") from error
    address, coded, shape, strides = _runtime.read_dlpack(capsule)
    if coded not in _TYPE_NAMES:
        raise InvalidError(f"has the DLPack element type {coded}, which no module takes")
    if not _is_dense(shape, strides):
        raise InvalidError(f"is on {device.name} and is not contiguous")
    size = math.prod(shape) * coded[1] // 8
    return capsule, address, size, DTYPE_NUMBERS[_TYPE_NAMES[coded]], shape, device.handle


def describe_anywhere(value: Any, dtype: str) -> Description:
    """`describe`, for a tensor on a GPU too."""
    if not is_on_gpu(value):
        return describe(value, dtype)
    if isinstance(value, DeviceTensor):
        number = DTYPE_NUMBERS[value.dtype]
        return value, value._address, value.nbytes, number, value.shape, value._device.handle
    if not is_torch(value):
        return _describe_dlpack(value)
    dense = value.resolve_conj().resolve_neg().contiguous()
    with sys.modules["torch"].cuda.device(dense.device):
        return dense, *_describe_dlpack(dense.detach())[1:]


def _torch_tensor(shape: tuple[int, ...], dtype: str, memory: object) -> Any:
    return sys.modules["torch"].from_dlpack(DeviceTensor(shape, dtype, memory))


ON_GPU = Library(DeviceTensor, str)
TORCH_ON_GPU = Library(_torch_tensor, str)


def library_for(inputs: tuple[Any, ...]) -> Library:
    """Results are where the inputs are, and on the GPU if any is."""
    on_gpu = [value for value in inputs if is_on_gpu(value)]
    if on_gpu:
        return TORCH_ON_GPU if any(map(is_torch, on_gpu)) else ON_GPU
    return TORCH if any(map(is_torch, inputs)) else NUMPY
