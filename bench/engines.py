"""One model on one engine: getting it ready, checking its results, and timing it."""

import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import cases
from bench.peers import PEERS
from tools.command import FERRULE, CommandError, ferrule, output_of

OURS = "Ferrule"
AS_EXPORTED = "as exported"
PREPARE_REPEATS = 3
AUDITION_RUNS = 10


@dataclass
class Entry:
    """What is known of one model on one engine. An entry with a failure is never timed."""

    model: str
    engine: str
    setting: str = AS_EXPORTED
    failure: str | None = None
    errors: dict[str, float] = field(default_factory=dict)  # by input shape
    prepare_s: float = math.nan  # our compile time, or a peer's load time
    peak_bytes: int = 0
    facts: dict[str, float] = field(default_factory=dict)  # flops, weight_bytes, live_bytes, ...
    timing_command: list[str] = field(default_factory=list)
    round_medians_ms: list[float] = field(default_factory=list)
    min_ms: float = math.inf

    def median_ms(self) -> float:
        return statistics.median(self.round_medians_ms)

    def spread(self) -> float:
        """The distance between the slowest and the fastest round, as a share of the median."""
        return (max(self.round_medians_ms) - min(self.round_medians_ms)) / self.median_ms()


def input_flags(run: cases.Run) -> list[str]:
    return [f"--input=@{path}" for path in run.inputs]


def check_results(entry: Entry, command: Sequence[object], case: Path, scratch: Path) -> None:
    """Runs `command` on each run of the case. Records the errors and the first run's memory."""
    for index, run in enumerate(cases.read_runs(case)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            outputs = [Path(folder) / path.name for path in run.expected]
            peak_file = Path(folder) / "peak"
            # A child's peak memory starts at its parent's, so a small program must be the parent.
            measure = ["time", "--format=%M", f"--output={peak_file}"]
            output_of([*measure, *command, *input_flags(run), *(f"--output=@{o}" for o in outputs)])
            if index == 0:
                entry.peak_bytes = 1024 * int(peak_file.read_text())
            error = cases.relative_error(
                [np.load(path) for path in outputs], [np.load(path) for path in run.expected]
            )
        entry.errors[run.input_shape()] = max(error, entry.errors.get(run.input_shape(), 0.0))
        if error > cases.TOLERANCE:
            entry.failure = f"wrong results at {run.input_shape()}: the error is {error:.1e}"


def time_once(entry: Entry, runs: int) -> dict[str, float]:
    timing: dict[str, float] = json.loads(output_of([*entry.timing_command, f"--runs={runs}"]))
    return timing


def time_round(entry: Entry, runs: int) -> None:
    try:
        timing = time_once(entry, runs)
    except CommandError as error:
        entry.failure = str(error)
        return
    entry.round_medians_ms.append(timing["median_ms"])
    entry.min_ms = min(entry.min_ms, timing["min_ms"])
    if "flops" in timing:
        entry.facts["flops"] = timing["flops"]


def compile_seconds(model: Path, module: Path) -> float:
    module.unlink(missing_ok=True)
    start = time.perf_counter()
    ferrule("compile", model, "-o", module)
    return time.perf_counter() - start


def prepare_ferrule(case: Path, threads: int, scratch: Path) -> Entry:
    entry = Entry(case.name, OURS)
    module = scratch / f"{case.name}.frl"
    flags = [str(module), f"--threads={threads}"]
    entry.timing_command = [str(FERRULE), "bench", *flags, "--json"]
    entry.timing_command += input_flags(cases.read_runs(case)[0])
    try:
        entry.prepare_s = statistics.median(
            compile_seconds(case / cases.MODEL_FILE, module) for _ in range(PREPARE_REPEATS)
        )
        sizes = json.loads(ferrule("inspect", module, "--json"))
        entry.facts = {key: sizes[key] for key in ("weight_bytes", "arena_bytes", "live_bytes")}
        check_results(entry, [FERRULE, "run", *flags], case, scratch)
    except CommandError as error:
        entry.failure = str(error)
    return entry


def try_peer(entry: Entry, model: Path, case: Path, threads: int, scratch: Path) -> float:
    """Checks a peer on one model file and returns a first timing, infinite if it fails."""
    command = [sys.executable, "-m", "bench.peer_process", entry.engine, str(model)]
    command.append(f"--threads={threads}")
    entry.timing_command = command + input_flags(cases.read_runs(case)[0])
    try:
        check_results(entry, command, case, scratch)
        if not entry.failure:
            timings = [time_once(entry, AUDITION_RUNS) for _ in range(PREPARE_REPEATS)]
            entry.prepare_s = statistics.median(timing["load_s"] for timing in timings)
            return min(timing["median_ms"] for timing in timings)
    except CommandError as error:
        entry.failure = str(error)
    return math.inf


def prepare_peer(engine: str, case: Path, threads: int, scratch: Path) -> Entry:
    """The peer at its fastest setting that gives right results."""
    best = plain = Entry(case.name, engine)
    best_ms = try_peer(plain, case / cases.MODEL_FILE, case, threads, scratch)
    for setting, optimize in PEERS[engine].optimizers.items():
        model = optimize(case, Path(tempfile.mkdtemp(dir=scratch)))
        if model is None:
            continue
        entry = Entry(case.name, engine, setting)
        entry_ms = try_peer(entry, model, case, threads, scratch)
        if entry.failure:
            print(f"  {engine} fails with its {setting}: {entry.failure}", file=sys.stderr)
        if entry_ms < best_ms:
            best, best_ms = entry, entry_ms
    best.prepare_s = plain.prepare_s  # like our compile time, this starts from the exported file
    return best
