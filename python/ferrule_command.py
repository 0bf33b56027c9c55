"""Starts the native commands in the package's folder, without the cost of importing it."""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(f"{__file__.rpartition('/')[0]}/ferrule/{name}", [name, *sys.argv[1:]])


def ferrule() -> NoReturn:
    _become("ferrule")


def ferrule_run() -> NoReturn:
    _become("ferrule-run")
