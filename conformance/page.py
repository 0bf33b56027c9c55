"""Writes docs/operators.md, in which each suite has one section."""

import re
import textwrap
from collections.abc import Iterable, Mapping

from conformance import known
from conformance.suite import Outcome
from tools.command import REPOSITORY

PAGE = REPOSITORY / "docs" / "operators.md"
INTRODUCTION = """\
# Operators

`make conformance` writes this page from what compiled code does with outside test suites. The
limits are in [onnx.md](onnx.md) and [pytorch.md](pytorch.md). `ferrule check MODEL` lists
everything in a model that is not supported, in one run, and
[adding an operator](adding-an-operator.md) takes one file.
"""
MOST_CASES_NAMED = 3


def paragraph(text: str, first_indent: str = "") -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent=first_indent,
        subsequent_indent=" " * len(first_indent),
        break_on_hyphens=False,
    )


def score(outcomes: Iterable[Outcome]) -> str:
    """As in "1,130 of 1,156 (97.8%)"."""
    counted = [outcome.verdict == "passed" for outcome in outcomes if outcome.verdict != "skipped"]
    return f"{sum(counted):,} of {len(counted):,} ({sum(counted) / max(len(counted), 1):.1%})"


def failure_table(suite_name: str) -> str:
    groups: dict[Outcome, list[str]] = {}
    for name, reason in known.read(suite_name).items():
        groups.setdefault(reason, []).append(f"`{name}`")
    rows = ["| Cases | Outcome |", "|---|---|"]
    for reason, names in groups.items():
        shown = ", ".join(names)
        if len(names) > MOST_CASES_NAMED:
            shown = f"{names[0]} and {len(names) - 1} more"
        rows.append(f"| {shown} | {reason.verdict.capitalize()}: {reason.message} |")
    return "\n".join(rows)


def updated(page: str, sections: Mapping[str, str | None]) -> str:
    """The page with these sections, by title and in this order. None keeps a section's text."""
    pieces = re.split(r"^## (.*)\n", page, flags=re.MULTILINE)
    present = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    texts = {title: text or present.get(title) for title, text in sections.items()}
    written = [f"## {title}\n\n{text.strip()}\n" for title, text in texts.items() if text]
    return "\n".join([INTRODUCTION, *written])
