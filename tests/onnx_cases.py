"""Writes ONNX models as case folders, and runs many of them in one `ferrule test`."""

import numpy as np
import onnx
from onnx import numpy_helper

DEVICES = ("reference", "cpu")


def parse_model(text, opset=21):
    """A model from ONNX's text form, less its header."""
    opsets = f'["" : {opset}, "local" : 1, "com.example" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {text}")


def save_array(path, value):
    """Saves a tensor as .npy. A sequence, a string or an absent value has no such form."""
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        array = np.asarray(value)
        is_bfloat16 = array.dtype.name == "bfloat16"
        np.save(path, np.array(array.view("V2") if is_bfloat16 else array, order="C"))


def write_case(folder, model, runs):
    """Each run is a pair of lists: its inputs, and the outputs that are expected."""
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for number, (inputs, outputs) in enumerate(runs):
        flags = []
        for flag, values in (("input", inputs), ("expected_output", outputs)):
            for position, value in enumerate(values):
                name = f"{flag}_{number}_{position}.npy"
                save_array(folder / name, value)
                flags.append(f"--{flag}=@{name}\n")
        (folder / f"run_module_io_flags_{number}.txt").write_text("".join(flags))


def run_cases(ferrule, device, folders):
    """Returns the names of the cases that fail, and what the command said about them."""
    process = ferrule("test", f"--device={device}", *folders, timeout=600)
    *lines, summary = process.stdout.splitlines()
    failed = {line.rpartition("/")[2] for line in lines if line.startswith("FAIL ")}
    assert summary == f"{len(folders) - len(failed)} passed, {len(failed)} failed", process.stderr
    return failed, process.stderr
