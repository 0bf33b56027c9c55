"""The C library's reports as exceptions and warnings."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `severity` is "note", "warning" or "error", and `place` may be empty."""

    severity: str
    place: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.place, self.severity, self.message)))


class Error(RuntimeError):
    """Any failure. The message has every problem that was found, and so has `diagnostics`."""

    diagnostics: Sequence[Diagnostic] = ()


class InvalidError(Error, ValueError):
    """A model, an option or an input is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but not possible with this release or on this machine."""


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out."""


class DeviceError(Error):
    """A GPU or its driver is missing, or has failed."""


class ModelWarning(UserWarning):
    """Something is odd, but the work was done."""


_SEVERITIES = ("note", "warning", "error")
_BY_STATUS = {1: InvalidError, 2: UnsupportedError, 3: OutOfMemoryError, 5: DeviceError}


def _level_of_user() -> int:
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith("ferrule."):
        level += 1
    return level


def deliver(status: int, report: list[tuple[int, bytes, bytes]]) -> None:
    """Called by the extension modules with an fr_status and its report."""
    diagnostics = [
        Diagnostic(
            _SEVERITIES[severity], place.decode(errors="replace"), message.decode(errors="replace")
        )
        for severity, place, message in report
    ]
    if status:
        error = _BY_STATUS.get(status, Error)("\n".join(map(str, diagnostics)))
        error.diagnostics = diagnostics
        raise error
    for diagnostic in diagnostics:
        warnings.warn(str(diagnostic), ModelWarning, stacklevel=_level_of_user())
