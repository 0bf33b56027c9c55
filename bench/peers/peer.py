"""What the benchmarks need to know of a peer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import cases


@dataclass(frozen=True)
class Job:
    case: Path
    artefact: Path  # the folder that a setting's `build` fills and its `load` reads
    threads: int

    @property
    def model(self) -> Path:
        return self.case / cases.MODEL_FILE


# Computes the results, as anything that NumPy can read, for inputs that were bound beforehand.
Call = Callable[[], Sequence[Any]]
# A build does its compiling inside `with stopwatch():`, and its preparations outside.
Stopwatch = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Setting:
    """One way to run a peer. Of those that give right results, the fastest is timed."""

    name: str
    load: Callable[[Job, Sequence[cases.Array]], Call]
    build: Callable[[Job, Stopwatch], None] | None = None
    artefact: str = ""  # names what `build` makes; settings may share it


@dataclass(frozen=True)
class Peer:
    key: str  # on the command line and in the results
    title: str
    package: str  # the one whose version is reported
    module: str  # imported before loading is timed
    settings: Callable[[str], list[Setting]]  # for a model's name; none if it cannot read it
    compiles_ahead: bool = False  # otherwise it compiles whenever it loads
