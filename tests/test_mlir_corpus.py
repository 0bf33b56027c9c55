"""The outside MLIR cases that come from bug reports."""

import pytest
from onnx_cases import DEVICES, run_cases


@pytest.mark.parametrize("device", DEVICES)
def test_reported_failures(ferrule, test_data, device):
    folders = sorted(model.parent for model in (test_data / "cases").glob("*/*/model.mlir"))
    failed, errors = run_cases(ferrule, device, folders)
    assert folders and not failed, errors


def test_three_problems(ferrule, test_data):
    process = ferrule("check", test_data / "cases/three_problems.mlir")
    assert process.returncode == 3 and len(process.stderr.splitlines()) <= 15
    assert all(f"vendor.{name}" in process.stderr for name in ("first", "second", "third"))


def test_reported_command_line(ferrule, test_data, tmp_path):
    flags = (test_data / "cases/iree_compile_flags.txt").read_text().splitlines()
    model = test_data / "cases/reports/vae_safe_softmax/model.mlir"
    process = ferrule("compile", model, *flags, "-o", tmp_path / "m")
    assert process.returncode == 0 and process.stderr.count("\n") == 1
    assert "gfx942" in ferrule("inspect", tmp_path / "m").stdout
