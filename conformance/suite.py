"""What a suite is. To add one, list it in __main__.py and give it a file in known/."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

# A case that is "skipped" is outside the suite, and is not counted. One that "broke" ended on a
# signal, a time-out, a fault of Ferrule's own or a refused schedule, and no list can excuse it.
Verdict = Literal["passed", "refused", "differs", "broke", "skipped"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    message: str = ""


class Suite(Protocol):
    name: str  # on the command line; its list of failures is known/NAME.txt
    title: str  # of its section in docs/operators.md

    def cases(self) -> Sequence[str]:
        """The names of all its cases, without white space. Empty if its data is absent."""

    def run(self, cases: Sequence[str], device: str) -> Mapping[str, Outcome]:
        """An outcome for each of these cases."""

    def describe(self, outcomes: Mapping[str, Outcome]) -> str:
        """The Markdown of its section, given the outcomes of all its cases."""
