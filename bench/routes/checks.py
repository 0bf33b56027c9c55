"""Compiles and runs one model by one route, and holds what it measures to the suite's limits."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import cases, ours
from bench.results import Entry
from bench.routes import catalog, int8, stack
from tools.command import CommandError, ferrule

MEBIBYTE = 2**20
FRAME_LIMIT_BYTES = 16 * 1024
LAYER_LIMIT_STEPS = 1
SLOWDOWN_LIMIT = 1.1

MATMUL_KERNEL = re.compile(r"(?:matmul|winograd|depthwise)_\d+ (\w+)\[")


@dataclass
class Row:
    """One model by one route. It passes if it has no failures."""

    model: str
    route: str
    cells: dict[str, str] = field(default_factory=dict)  # by column
    failures: list[str] = field(default_factory=list)
    timing: ours.Contender | None = None  # only for right results

    def hold(self, column: str, value: float, limit: float, style: str = ".0f") -> None:
        """Shows `value`, and fails if it is over `limit`."""
        self.cells[column] = f"{value:{style}}"
        if not value <= limit:
            self.failures.append(f"{column}: {value:{style}} is over the limit of {limit:{style}}")


def compile_case(row: Row, case: Path, module: Path) -> None:
    """Compiles to `module`, and checks the stack frames of that same compilation."""
    stages = module.with_suffix(".stages")
    ferrule("compile", case / catalog.MODEL_FILES[row.route], "-o", module, f"--dump={stages}")
    (assembly,) = stages.glob("*-asm.txt")
    frame_bytes, function = stack.largest_frame(assembly.read_text())
    row.hold("Frame, B", frame_bytes, FRAME_LIMIT_BYTES)
    if frame_bytes > FRAME_LIMIT_BYTES:
        row.failures[-1] += f", in {function}"


def results_of(module: Path, run: cases.Run, threads: int) -> list[cases.Array]:
    files = [module.with_suffix(f".{path.name}") for path in run.expected]
    outputs = [f"--output=@{file}" for file in files]
    ferrule("run", module, f"--threads={threads}", *ours.input_flags(run), *outputs)
    return [np.load(file) for file in files]


def count_matmuls(module: Path) -> tuple[int, int]:
    """How many launches of matmuls and convolutions sum in integers, and how many there are."""
    in_integers = total = 0
    for kernel in json.loads(ferrule("inspect", module, "--json"))["kernels"]:
        if match := MATMUL_KERNEL.match(kernel["name"]):
            total += kernel["launches"]
            in_integers += kernel["launches"] if match[1] == "i32" else 0
    return in_integers, total


def check_float(row: Row, size: str, case: Path, module: Path, threads: int) -> None:
    entry = Entry(row.model, row.route, threads)
    ours.Contender(entry, case, module).check()
    assert entry.error is not None
    row.hold("Error", entry.error, cases.TOLERANCE, ".1e")
    limit = catalog.MEMORY_LIMITS.get(row.model, np.inf) if size == "full" else np.inf
    row.hold("Peak, MiB", entry.peak_bytes / MEBIBYTE, limit)


def check_quantized(row: Row, case: Path, module: Path, threads: int) -> None:
    (result,) = results_of(module, cases.read_runs(case)[0], threads)
    over_noise = int8.error_over_noise(result, case.with_name("onnx"))
    row.hold("Error / noise", over_noise, cases.NOISE_LIMIT, ".2f")
    in_integers, total = count_matmuls(module)
    row.cells["In integers"] = f"{in_integers} of {total}"
    if not 0 < in_integers == total:
        row.failures.append(f"{in_integers} of {total} matmul launches sum in integers")


def check_layers(row: Row, case: Path, module: Path, threads: int) -> None:
    """`case` has the quantised layers side by side, and one result for each."""
    ferrule("compile", case / catalog.MODEL_FILES[row.route], "-o", module)
    run = cases.read_runs(case)[0]
    results = zip(results_of(module, run, threads), map(np.load, run.expected), strict=True)
    row.hold("Layer steps", max(int8.steps_apart(*pair) for pair in results), LAYER_LIMIT_STEPS)
    in_integers, _ = count_matmuls(module)
    layers = int8.count_run_time_layers(case.with_name("onnx"))
    if in_integers < layers:
        row.failures.append(f"taken apart, {in_integers} of {layers} layers are integer")


def check_route(size: str, model: str, route: str, threads: int, scratch: Path) -> Row:
    row = Row(model, route)
    case, module = catalog.model_folder(size, model) / route, scratch / f"{route}.frl"
    if not case.exists():
        row.failures.append("the export failed")
        return row
    try:
        compile_case(row, case, module)
        if model in catalog.QUANTIZED_FROM:
            check_quantized(row, case, module, threads)
            layers = catalog.layers_folder(size, model) / route
            check_layers(row, layers, scratch / f"{route}_layers.frl", threads)
        else:
            check_float(row, size, case, module, threads)
    except CommandError as error:
        row.failures.append(str(error))
    if not row.failures:
        row.timing = ours.Contender(Entry(model, route, threads), case, module)
    return row


def compare_speeds(rows: list[Row], rounds: int, runs: int) -> None:
    """Times one model's routes in interleaved rounds, each against the fastest main route."""
    contenders = [row.timing for row in rows if row.timing]
    for number in range(rounds):
        for one in reversed(contenders) if number % 2 else contenders:  # nobody always goes first
            if not one.entry.failure:
                one.time_round(runs)
    timed = [(row, row.timing.entry) for row in rows if row.timing]
    for row, entry in timed:
        if entry.failure:
            row.failures.append(entry.failure)

    medians = [(row, entry.median_ms()) for row, entry in timed if not entry.failure]
    main_medians = [ms for row, ms in medians if row.route in catalog.MAIN_ROUTES]
    for row, median_ms in medians:
        row.cells["Median, ms"] = f"{median_ms:.1f}"
        if main_medians:
            limit = SLOWDOWN_LIMIT if row.route in catalog.MAIN_ROUTES else np.inf
            row.hold("Time / best", median_ms / min(main_medians), limit, ".2f")
