"""Case folders: a model, and for each run a flag file that names its inputs and results."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

REPOSITORY = Path(__file__).resolve().parent.parent
MODEL_FILE = "model.onnx"
FLAG_FILE_STEM = "run_module_io_flags"

# A result is right when no element is further from PyTorch's than this share of its largest value.
TOLERANCE = 1e-3

# One rounding that falls the other way spreads through a quantised model, so its case has this
# file, with the mean error that slight noise on the inputs causes. A result may have a little more.
NOISE_FILE = "mean_noise.txt"
NOISE_LIMIT = 1.5


def models_folder() -> Path:
    """Where exported models are kept. An export depends on the versions that the lock file pins."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = hashlib.sha256((REPOSITORY / "requirements.lock").read_bytes()).hexdigest()
    return cache / "ferrule-dev" / f"models-{digest[:16]}"


@dataclass(frozen=True)
class Run:
    """One set of inputs of a model, and the results that they should give."""

    inputs: list[Path]
    expected: list[Path]

    def input_shape(self) -> str:
        return "x".join(str(size) for size in np.load(self.inputs[0], mmap_mode="r").shape)


def write_run(folder: Path, index: int, inputs: Sequence[Array], expected: Sequence[Array]) -> None:
    """Stores run number `index` of the case in `folder`."""
    suffix = f"_{index + 1}" if index else ""
    lines = []
    for flag, stem, arrays in ("input", "input", inputs), ("expected_output", "output", expected):
        for position, array in enumerate(arrays):
            name = f"{stem}{suffix}_{position}.npy"
            np.save(folder / name, np.ascontiguousarray(array))
            lines.append(f"--{flag}=@{name}\n")
    (folder / f"{FLAG_FILE_STEM}{suffix}.txt").write_text("".join(lines))


def read_runs(folder: Path) -> list[Run]:
    """The runs of the case in `folder`. The first is the one that is timed."""
    runs = []
    for flag_file in sorted(folder.glob(f"{FLAG_FILE_STEM}*.txt")):
        flags = [line.split("=@") for line in flag_file.read_text().splitlines() if "=@" in line]
        inputs = [folder / name for flag, name in flags if flag == "--input"]
        expected = [folder / name for flag, name in flags if flag == "--expected_output"]
        runs.append(Run(inputs, expected))
    return runs


def first_inputs(folder: Path) -> list[Array]:
    return [np.load(path) for path in read_runs(folder)[0].inputs]


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file, not half of the new one."""
    staged = path.with_name(f".{path.name}.partial")
    staged.write_text(text)
    staged.replace(path)


def relative_error(results: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst difference, as a share of that result's largest expected value.

    A wrong count or shape, or a NaN, gives infinity.
    """
    if [result.shape for result in results] != [wanted.shape for wanted in expected]:
        return math.inf
    worst = 0.0
    for result, wanted in zip(results, expected, strict=True):
        difference = float(np.abs(result - wanted).max())
        if math.isnan(difference):
            return math.inf
        worst = max(worst, difference / float(np.abs(wanted).max()))
    return worst


def error_of(results: Sequence[Array], folder: Path, run: int = 0) -> float:
    """The error of one run's results, in the measure that `error_limit` bounds."""
    expected = [np.load(path) for path in read_runs(folder)[run].expected]
    error = relative_error(results, expected)
    if math.isinf(error) or not (folder / NOISE_FILE).exists():
        return error
    return float(np.abs(results[0] - expected[0]).mean()) / float((folder / NOISE_FILE).read_text())


def error_limit(folder: Path) -> float:
    return NOISE_LIMIT if (folder / NOISE_FILE).exists() else TOLERANCE


def allow_error(folder: Path, tolerance: float = TOLERANCE) -> None:
    """Gives each run the `--atol` with which `ferrule test` allows that relative error."""
    flag_files = sorted(folder.glob(f"{FLAG_FILE_STEM}*.txt"))
    for flag_file, run in zip(flag_files, read_runs(folder), strict=True):
        lines = [line for line in flag_file.read_text().splitlines() if "=@" in line]
        largest = min(float(np.abs(np.load(path)).max()) for path in run.expected)
        flag_file.write_text("\n".join([*lines, f"--atol={tolerance * largest:.3g}"]) + "\n")
