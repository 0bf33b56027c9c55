from collections.abc import Callable
from typing import Any, TypeAlias, final

from _typeshed import ReadableBuffer

from ferrule._parameters import Source

# The name, the fr_dtype, for each axis its size or a dynamic one's name, and whether it is mutable.
_Port: TypeAlias = tuple[bytes, int, list[int | bytes], bool]
# The name, the inputs, the results and the structure.
_Function: TypeAlias = tuple[bytes, list[_Port], list[_Port], bytes]
# Makes a result of its shape, its entry in `dtypes` and its memory.
_MakeArray: TypeAlias = Callable[[tuple[int, ...], Any, Any], Any]

def version() -> str: ...
def dtype_name(dtype: int, /) -> str | None: ...
def is_module(start: bytes, /) -> bool: ...
def load(name: bytes, content: ReadableBuffer | None, /) -> object:
    """A handle on the module in `content`, or else in the file called `name`."""

def set_parameters(handle: object, parameters: list[Source], prepared: bytes | None, /) -> None:
    """The handle keeps the list, and so its tensors, alive."""

def describe_parameters(handle: object, /) -> list[_Port]: ...
def describe(handle: object, /) -> tuple[bytes, list[_Function], list[_Port]]:
    """The target, the functions and the state."""

# A device is the address of its fr_device, or 0 for the CPU.
def find_device(name: str, /) -> int: ...
def describe_device(device: int, /) -> tuple[str, int, str, str]:
    """The kind, the index, the name and the target."""

def select_code(handle: object, device: int, /) -> None:
    """Makes the handle stand for the module's code for that device."""

def allocate(device: int, size: int, /) -> object: ...
def place_of(memory: object, /) -> tuple[int, int, int]:
    """The device, the address and the size."""

def copy(to: tuple[int, int], source: tuple[int, int], size: int, /) -> None:
    """Each end is a device and an address, and is trusted."""

def read_dlpack(
    capsule: object, /
) -> tuple[int, tuple[int, int, int], tuple[int, ...], tuple[int, ...] | None]:
    """The address, the type's code, bits and lanes, the shape and the strides."""

def make_dlpack(
    owner: object,
    address: int,
    device: tuple[int, int],
    dtype: tuple[int, int],
    shape: tuple[int, ...],
    /,
) -> object: ...

@final
class Caller:
    def __new__(cls, handle: object, threads: int, device: int, /) -> Caller: ...
    def reset(self, seed: int, /) -> None: ...
    def state(self, index: int, /) -> ReadableBuffer: ...
    def call_with_buffers(
        self, function: int, inputs: tuple[Any, ...], make: _MakeArray, dtypes: tuple[Any, ...], /
    ) -> tuple[Any, ...] | None:
        """Gives None, having run nothing, unless each input is a dense buffer of a plain type.

        It does not check that they may be written to.
        """

    def call_with_descriptions(
        self, function: int, inputs: tuple[Any, ...], make: _MakeArray, dtypes: tuple[Any, ...], /
    ) -> tuple[Any, ...]:
        """Each input is (owner, address, bytes, fr_dtype, shape, device), and is trusted."""
