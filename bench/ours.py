"""Ferrule's side of a benchmark: compiling a model, checking its results and timing it."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import cases
from bench.machine import Seconds
from bench.results import OURS, Entry
from bench.rounds import LONG_CALL_MS
from tools.command import FERRULE, CommandError, ferrule, output_of


def input_flags(run: cases.Run) -> list[str]:
    return [f"--input=@{path}" for path in run.inputs]


@dataclass
class Contender:
    """A module that each round runs in a new process."""

    entry: Entry
    case: Path
    module: Path
    call_ms: float = 0.0  # an estimate, for planning the rounds

    def flags(self, run: int = 0) -> list[object]:
        inputs = input_flags(cases.read_runs(self.case)[run])
        return [self.module, f"--threads={self.entry.threads}", *inputs]

    def check(self) -> None:
        """Records the worst error over the case's runs, and the first run's peak memory."""
        for index, run in enumerate(cases.read_runs(self.case)):
            with tempfile.TemporaryDirectory(dir=self.module.parent) as folder:
                files = [Path(folder) / path.name for path in run.expected]
                peak_file = Path(folder) / "peak"
                # A child's peak memory starts at its parent's, so a small program must be that.
                measure = ["time", "--format=%M", f"--output={peak_file}"]
                outputs = [f"--output=@{file}" for file in files]
                output_of([*measure, FERRULE, "run", *self.flags(index), *outputs])
                if index == 0:
                    self.entry.peak_bytes = 1024 * int(peak_file.read_text())
                error = cases.error_of([np.load(file) for file in files], self.case, index)
            self.entry.error = max(error, self.entry.error or 0.0)
            if error > cases.error_limit(self.case):
                self.entry.failure = f"wrong at {run.input_shape()}: the error is {error:.2g}"

    def time_first_result(self) -> None:
        dropped = ["--output="] * len(cases.read_runs(self.case)[0].expected)
        seconds = Seconds()
        with seconds.counting():
            ferrule("run", *self.flags(), *dropped)
        self.entry.first_result_s, self.call_ms = seconds.wall, 1e3 * seconds.wall
        if self.call_ms < LONG_CALL_MS:  # loading may have been most of it
            timing = json.loads(ferrule("bench", *self.flags(), "--json", "--runs=1"))
            self.call_ms = timing["median_ms"]

    def time_round(self, runs: int) -> None:
        try:
            timing = json.loads(ferrule("bench", *self.flags(), "--json", f"--runs={runs}"))
        except CommandError as error:
            self.entry.failure = str(error)
            return
        self.entry.add_round(timing["median_ms"], timing["min_ms"], runs)
        self.entry.facts["flops"], self.call_ms = timing["flops"], timing["median_ms"]


def time_compiling(case: Path, module: Path, repeats: int) -> Seconds:
    """The compilation with the median wall time."""
    tries = [Seconds() for _ in range(repeats)]
    for seconds in tries:
        module.unlink(missing_ok=True)
        with seconds.counting():
            ferrule("compile", case / cases.MODEL_FILE, "-o", module)
    return sorted(tries, key=lambda seconds: seconds.wall)[repeats // 2]


def prepare(case: Path, threads: int, scratch: Path, compilations: int) -> Contender:
    entry = Entry(case.name, OURS, threads)
    contender = Contender(entry, case, scratch / f"{case.name}.frl")
    run = cases.read_runs(case)[0]
    entry.facts["model_bytes"] = sum(f.stat().st_size for f in case.glob(f"{cases.MODEL_FILE}*"))
    entry.facts["tensor_bytes"] = sum(f.stat().st_size for f in (*run.inputs, *run.expected))
    try:
        entry.compile = time_compiling(case, contender.module, compilations)
        sizes = json.loads(ferrule("inspect", contender.module, "--json"))
        entry.facts |= {key: sizes[key] for key in ("weight_bytes", "arena_bytes", "live_bytes")}
        contender.check()
        contender.time_first_result()
    except CommandError as error:
        entry.failure = str(error)
    return contender
