"""Reads ONNX models from text, and runs many case folders in one `ferrule test`."""

import onnx

DEVICES = ("reference", "cpu")


def parse_model(text, opset=21):
    """A model from ONNX's text form, less its header."""
    opsets = f'["" : {opset}, "local" : 1, "com.example" : 1, "com.microsoft" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {text}")


def run_cases(ferrule, device, folders):
    """Returns the names of the cases that fail, and what the command said about them."""
    process = ferrule("test", f"--device={device}", *folders, timeout=600)
    *lines, summary = process.stdout.splitlines()
    failed = {line.rpartition("/")[2] for line in lines if line.startswith("FAIL ")}
    assert summary == f"{len(folders) - len(failed)} passed, {len(failed)} failed", process.stderr
    return failed, process.stderr
