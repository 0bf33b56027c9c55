"""The entries of PyTorch's OpInfo database. One passes if all its exported samples do."""

import hashlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conformance import aten_operators, page
from conformance.folders import FAULT, WORK
from conformance.suite import Outcome, Verdict
from tools.command import FERRULE, output_of

TYPES = ("float32", "int64")
SECONDS_FOR_A_PROGRAM = 600
# The defaults of `ferrule test`, as (atol, rtol).
TOLERANCES = {"float16": (1e-3, 1e-3), "bfloat16": (1e-2, 0.0)}
USUAL_TOLERANCE = (1e-4, 1e-5)
# PyTorch leaves their elements undefined, so only types and shapes are compared.
UNINITIALISED = re.compile(r"(new_)?empty(_.*)?")
WORST_FIRST: Sequence[Verdict] = ("broke", "differs", "refused", "passed")


def read_arrays(path: Path) -> list[Any]:
    arrays = []
    with path.open("rb") as file:
        while file.peek(1):
            arrays.append(np.load(file))
    return arrays


def as_numbers(array: Any) -> Any:
    is_bfloat16 = array.dtype.kind == "V"
    return (
        (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32) if is_bfloat16 else array
    )


def difference(got: Any, expected: Any, exact: Any, has_values: bool) -> str | None:
    """A float may match what PyTorch computes from float64 inputs instead."""
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if not has_values:
        return None
    name = "bfloat16" if got.dtype.kind == "V" else got.dtype.name
    atol, rtol = TOLERANCES.get(name, USUAL_TOLERANCE)
    got, expected, exact = as_numbers(got), as_numbers(expected), as_numbers(exact)
    matches = got == expected
    if got.dtype.kind == "f":
        for wanted in (expected, exact if exact.shape == got.shape else expected):
            with np.errstate(all="ignore"):
                matches = matches | np.isclose(got, wanted, rtol, atol, equal_nan=True)
    if np.all(matches):
        return None
    first = int(np.argmin(matches))
    return f"has {got.flat[first]} at {first}, not {expected.flat[first]}"


def run_program(stem: Path, samples: Sequence[Sequence[int]], device: str) -> Iterator[Outcome]:
    """`samples` has the number of each, and how many results it has."""
    owners = [number for number, count in samples for _ in range(count)]
    inputs = Path(f"{stem}.inputs.npy")
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch) / "results.npy"
        flags = [f"--device={device}", "--threads=2"]
        flags += [f"--input=*{inputs}"] if inputs.stat().st_size else []
        flags += [f"--output={'+' if i else '@'}{results}" for i in range(len(owners))]
        try:
            process = subprocess.run(
                [str(FERRULE), "run", f"{stem}.pt2", *flags],
                capture_output=True,
                errors="replace",
                env={**os.environ, "FERRULE_CACHE": "off"},
                timeout=SECONDS_FOR_A_PROGRAM,
            )
        except subprocess.TimeoutExpired:
            yield Outcome("broke", f"{stem}.pt2 did not end")
            return
        if process.returncode not in (0, 2, 3) or FAULT.search(process.stderr):
            yield Outcome("broke", f"{stem}.pt2: status {process.returncode}\n{process.stderr}")
            return
        if process.returncode:
            yield Outcome("refused", process.stderr)
            return
        got = read_arrays(results)
    expected, exact = (read_arrays(Path(f"{stem}.{kind}.npy")) for kind in ("expected", "exact"))
    has_values = not UNINITIALISED.fullmatch(stem.parent.stem)
    for number, *arrays in zip(owners, got, expected, exact, strict=True):
        if found := difference(arrays[0], arrays[1], arrays[2], has_values):
            yield Outcome("differs", f"{stem}.pt2: a result of sample {number} {found}")
    yield Outcome("passed")


class OpInfo:
    name = "opinfo"
    title = "PyTorch"

    def __init__(self) -> None:
        """Samples are exported once for each version of PyTorch and of the exporting code."""
        exporter = Path(__file__).with_name("opinfo_export.py").read_bytes()
        self.version = importlib.metadata.version("torch").partition("+")[0]
        self.root = WORK / f"opinfo-{self.version}-{hashlib.sha256(exporter).hexdigest()[:8]}"

    def export(self, entries: Sequence[str]) -> None:
        module = "conformance.opinfo_export"
        output_of([sys.executable, "-m", module, self.root, f"--types={','.join(TYPES)}", *entries])

    def listings(self, entry: str) -> Iterator[tuple[Path, Any]]:
        for folder in (self.root / f"{entry}.{type_name}" for type_name in TYPES):
            yield folder, json.loads((folder / "programs.json").read_text())

    def cases(self) -> Sequence[str]:
        if not (self.root / "entries.json").exists():
            self.export([])
        return list(json.loads((self.root / "entries.json").read_text()))

    def run_entry(self, entry: str, device: str) -> Outcome:
        outcomes = [
            outcome
            for folder, listing in self.listings(entry)
            for number, samples in enumerate(listing["all"])
            for outcome in run_program(folder / str(number), samples, device)
        ]
        for verdict in WORST_FIRST:
            if messages := [outcome.message for outcome in outcomes if outcome.verdict == verdict]:
                return Outcome(verdict, "\n".join(messages).strip())
        return Outcome("skipped")

    def run(self, cases: Sequence[str], device: str) -> Mapping[str, Outcome]:
        absent = [name for name in cases if not (self.root / f"{name}.{TYPES[-1]}").exists()]
        if absent:
            self.export(absent)
        return {name: self.run_entry(name, device) for name in cases}

    def describe(self, outcomes: Mapping[str, Outcome]) -> str:
        listings = [listing for name in outcomes for _, listing in self.listings(name)]
        exported = sum(len(samples) for listing in listings for samples in listing["all"])
        skipped = sum(outcome.verdict == "skipped" for outcome in outcomes.values())
        summary = page.paragraph(
            f"Of the OpInfo entries in PyTorch {self.version}, {page.score(outcomes.values())} "
            f"pass on all their exported f32 and int64 samples, of which there are {exported:,}. "
            "Sparse operators, random ones and matrix factorisations are left out. So are "
            f"{sum(listing['samples'] for listing in listings) - exported:,} samples that "
            f"`torch.export` cannot export, and {skipped} entries that have no sample left."
        )
        return f"{summary}\n\n{page.failure_table(self.name)}\n\n{aten_operators.describe()}"
