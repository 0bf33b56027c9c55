"""Runs the built `ferrule` command for the benchmarks and examples. Needs no other package."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FERRULE_BUILD") or REPOSITORY / "build").resolve()
FERRULE = BUILD / "ferrule"


class CommandError(SystemExit):
    """A command failed. Left uncaught, this ends the script with the command's own message."""


def output_of(words: Sequence[object]) -> str:
    """Runs a program in the repository's root and returns its standard output."""
    command = [str(word) for word in words]
    try:
        process = subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY)
    except FileNotFoundError:
        raise CommandError(f"error: {command[0]} does not exist: run make setup all") from None
    if process.returncode != 0:
        summary = f"error: status {process.returncode} from {' '.join(command)}"
        raise CommandError(f"{summary}\n{process.stdout}{process.stderr}".rstrip())
    return process.stdout


def ferrule(*arguments: object) -> str:
    return output_of([FERRULE, *arguments])
