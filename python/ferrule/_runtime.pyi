from collections.abc import Callable
from typing import Any, TypeAlias, final

from _typeshed import ReadableBuffer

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

def describe(handle: object, /) -> tuple[bytes, list[_Function], list[_Port]]:
    """The target, the functions and the state."""

@final
class Caller:
    def __new__(cls, handle: object, threads: int, /) -> Caller: ...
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
        """Each input is (owner, address, bytes, fr_dtype, shape), and is trusted."""
