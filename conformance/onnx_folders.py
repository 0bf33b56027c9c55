"""Writes an ONNX model and its runs as a case folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

Run = tuple[Sequence[object], Sequence[object]]  # the inputs, and the outputs that are expected


def save_array(path: Path, value: object) -> None:
    """Saves a tensor as .npy. A sequence, a string or an absent value has no such form."""
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        array = np.asarray(value)
        if array.dtype.isbuiltin != 1:
            array = array.view(f"V{array.itemsize}")
        np.save(path, np.array(array, order="C"))


def write_case(folder: Path, model: onnx.ModelProto, runs: Iterable[Run]) -> None:
    """An output that is a sequence is expected as one result for each item."""
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for number, (inputs, outputs) in enumerate(runs):
        flags = []
        outputs = [item for y in outputs for item in (y if isinstance(y, list) else [y])]
        for flag, values in (("input", inputs), ("expected_output", outputs)):
            for position, value in enumerate(values):
                name = f"{flag}_{number}_{position}.npy"
                save_array(folder / name, value)
                flags.append(f"--{flag}=@{name}\n")
        (folder / f"run_module_io_flags_{number}.txt").write_text("".join(flags))
