"""The lists of known failures. Cases are indented under one of these two lines:

    refused: PART OF THE MESSAGE THAT THEY GET
    differs: WHY THEIR EXPECTED VALUES CANNOT BE MATCHED

A reason may go on in lines that start with "  | ". Lines that start with "#" are comments.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from conformance.suite import Outcome

FOLDER = Path(__file__).parent / "known"


def parse(text: str) -> dict[str, Outcome]:
    known: dict[str, Outcome] = {}
    heading: Outcome | None = None
    for number, line in enumerate(text.splitlines(), 1):
        kind, _, reason = line.partition(": ")
        if not line or line.startswith("#"):
            continue
        if kind == "refused" and reason:
            heading = Outcome("refused", reason)
        elif kind == "differs" and reason:
            heading = Outcome("differs", reason)
        elif heading and line.startswith("  | "):
            heading = Outcome(heading.verdict, f"{heading.message} {line[4:]}")
        elif heading and line.startswith(" ") and not known.keys() & line.split():
            known.update(dict.fromkeys(line.split(), heading))
        else:
            raise ValueError(f"line {number} is neither a reason nor a list of new cases: {line}")
    return known


def read(suite_name: str) -> dict[str, Outcome]:
    return parse((FOLDER / f"{suite_name}.txt").read_text())


def agrees(outcome: Outcome, listed: Outcome | None) -> bool:
    if listed is None:
        return outcome.verdict in ("passed", "skipped")
    return outcome.verdict == listed.verdict and (
        listed.verdict == "differs" or listed.message in outcome.message
    )


def disagreements(
    outcomes: Mapping[str, Outcome], known: Mapping[str, Outcome], cases: Collection[str]
) -> list[str]:
    """Where the list is wrong, in either direction. `cases` includes those that did not run."""
    found = [f"{name} is listed, but there is no such case" for name in known if name not in cases]
    for name, outcome in outcomes.items():
        listed = known.get(name)
        if not agrees(outcome, listed):
            claim = f"listed as {listed.verdict}: {listed.message}" if listed else "not listed"
            found.append(f"{name} {outcome.verdict}, but is {claim}\n{outcome.message}".rstrip())
    return found
