"""Writes the runs of a case folder, each with a tolerance that suits its results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from bench.cases import FLAG_FILE_STEM, Array

TOLERANCE = 1e-4
# Other inputs must move a result by this many tolerances, or a wrong answer might pass.
SENSITIVITY = 100


class ExportError(Exception):
    """A case would prove nothing about Ferrule."""


@dataclass(frozen=True)
class Run:
    inputs: Sequence[Array]
    expected: Sequence[Array]
    tolerance: float = TOLERANCE

    def atol(self) -> float:
        """A share of the largest value, in the float result where that is least."""
        floats = [x for x in self.expected if x.dtype.kind == "f" and x.size]
        return self.tolerance * min(float(np.abs(x).max()) for x in floats)

    def excess(self, results: Sequence[Array]) -> list[float]:
        """The worst difference in each result, in tolerances."""
        excesses = []
        for got, wanted in zip(results, self.expected, strict=True):
            if got.shape != wanted.shape or got.dtype != wanted.dtype:
                excesses.append(np.inf)
            elif wanted.dtype.kind != "f":
                excesses.append(0 if np.array_equal(got, wanted) else np.inf)
            else:
                allowed = self.atol() + self.tolerance * np.abs(wanted)
                excesses.append(float((np.abs(got - wanted) / allowed).max(initial=0)))
        return excesses

    def check_is_telling(self, results_of_other_inputs: Sequence[Array]) -> None:
        for index, excess in enumerate(self.excess(results_of_other_inputs)):
            wanted = self.expected[index]
            if not wanted.size or not np.isfinite(wanted).all():
                raise ExportError(f"result {index} is empty or not finite")
            if wanted.dtype.kind == "f" and not excess > SENSITIVITY:
                raise ExportError(f"other inputs move result {index} by {excess:.0f} tolerances")


def write_runs(folder: Path, runs: Sequence[Run]) -> None:
    for number, run in enumerate(runs):
        flags = [f"--atol={run.atol():.3g}", f"--rtol={run.tolerance}"]
        for flag, arrays in ("input", run.inputs), ("expected_output", run.expected):
            for position, array in enumerate(arrays):
                name = f"{flag}_{number}_{position}.npy"
                np.save(folder / name, np.array(array, order="C"))
                flags.append(f"--{flag}=@{name}")
        (folder / f"{FLAG_FILE_STEM}_{number}.txt").write_text("\n".join(flags) + "\n")


class Oracle:
    """ONNX Runtime with its optimisations off."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # errors come as exceptions
        self.session = onnxruntime.InferenceSession(model, options)

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        names = [argument.name for argument in self.session.get_inputs()]
        return list(self.session.run(None, dict(zip(names, inputs, strict=True))))
