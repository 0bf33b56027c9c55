"""The forms that `parameters=` takes, as the list that the extensions read."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ferrule._errors import InvalidError
from ferrule._tensors import Description, describe

_Place: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Parameters: TypeAlias = _Place | Sequence[_Place]
# A scope and a path, or a name and a tensor.
Source: TypeAlias = tuple[bytes, bytes | Description]


def _file(given: str | os.PathLike[str]) -> Source:
    """A string is "[SCOPE=]FILE", as for the command."""
    scope, path = "", os.fspath(given)
    if isinstance(given, str) and "=" in given and not Path(given).exists():
        scope, _, path = given.partition("=")
    return os.fsencode(scope), os.fsencode(path)


def _tensor(name: str, value: Any) -> Source:
    try:
        return os.fsencode(name), describe(value, "float32")
    except InvalidError as error:
        raise InvalidError(f"parameter '{name}' {error}") from None


def sources_of(parameters: Parameters | None) -> list[Source] | None:
    if parameters is None:
        return None
    places = [parameters] if isinstance(parameters, str | os.PathLike | Mapping) else parameters
    sources: list[Source] = []
    for place in places:
        if isinstance(place, Mapping):
            sources += [_tensor(name, value) for name, value in place.items()]
        else:
            sources.append(_file(place))
    return sources
