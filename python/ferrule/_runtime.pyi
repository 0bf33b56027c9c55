from collections.abc import Callable
from typing import Any, TypeAlias, final

from _typeshed import ReadableBuffer

# The name, the fr_dtype, and for each axis its size or the name of a dynamic one.
_Port: TypeAlias = tuple[bytes, int, list[int | bytes]]
# The name, the inputs, the results and the structure.
_Function: TypeAlias = tuple[bytes, list[_Port], list[_Port], bytes]
# Makes a result of its shape, its entry in `dtypes` and its memory.
_MakeArray: TypeAlias = Callable[[tuple[int, ...], Any, Any], Any]

def version() -> str: ...
def dtype_name(dtype: int, /) -> str | None: ...
def is_module(start: bytes, /) -> bool: ...
def load(name: bytes, content: ReadableBuffer | None, /) -> object:
    """A handle on the module in `content`, or else in the file called `name`."""

def describe(handle: object, /) -> tuple[bytes, list[_Function]]:
    """The target and the functions."""

@final
class Caller:
    def __new__(cls, handle: object, threads: int, /) -> Caller: ...
    def call_with_buffers(
        self, function: int, inputs: tuple[Any, ...], make: _MakeArray, dtypes: tuple[Any, ...], /
    ) -> tuple[Any, ...] | None:
        """Gives None, having run nothing, unless each input is a dense buffer of a plain type."""

    def call_with_descriptions(
        self, function: int, inputs: tuple[Any, ...], make: _MakeArray, dtypes: tuple[Any, ...], /
    ) -> tuple[Any, ...]:
        """Each input is (owner, address, bytes, fr_dtype, shape), and is trusted."""
