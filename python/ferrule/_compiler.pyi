from _typeshed import ReadableBuffer

from ferrule._parameters import Source

def compile(
    name: bytes,
    content: ReadableBuffer | None,
    options: list[tuple[bytes, bytes]],
    parameters: list[Source] | None,
    /,
) -> object:
    """A handle on the compiled model in `content`, or else in the file called `name`."""

def save(handle: object, path: bytes, /) -> None: ...
def fingerprints(addresses: list[int], sizes: list[int], whole: bool, /) -> list[int]:
    """A hash of each piece of memory. Unless `whole`, a large one is only sampled."""
