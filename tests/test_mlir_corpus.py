"""The outside MLIR cases. ONNX's node tests, as iree-import-onnx wrote them, pass or are refused
with a message, but for those listed here. A seeded part of them also runs as compiled code.
"""

import os
import random

import pytest
from onnx_cases import DEVICES, run_cases

WRONG_EXPECTED_VALUES = {
    # See DISPUTED in test_onnx_conformance.py.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # ONNX has changed these since. Its present ones pass in test_onnx_conformance.py.
    "test_maxunpool_export_with_output_shape",
    "test_qlinearmatmul_2D_int8_float16",
    "test_qlinearmatmul_2D_int8_float32",
    "test_qlinearmatmul_3D_int8_float16",
    "test_qlinearmatmul_3D_int8_float32",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    # Its inputs do not have the shapes of its function's arguments.
    "test_scan_sum",
}
LEAST_PASSING = 1104


@pytest.mark.parametrize("device", DEVICES)
def test_onnx_node_cases(ferrule, test_data, device):
    folders = sorted((test_data / "corpus/onnx_ops").glob("test_*"))
    is_whole = device == "reference" or os.environ.get("FERRULE_TEST_ALL")
    if not is_whole:
        folders = random.Random(0).sample(folders, 100)
    failed, errors = run_cases(ferrule, device, folders)
    refusals = [line for line in errors.splitlines() if "/model.mlir:" in line and "error:" in line]
    for name in failed - WRONG_EXPECTED_VALUES:
        assert any(f"/{name}/model.mlir:" in line for line in refusals), name
    assert len(folders) - len(failed) >= (LEAST_PASSING if is_whole else 90)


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
    assert process.returncode == 3 and "gfx942" in process.stderr
    process = ferrule("compile", model, *flags[2:], "-o", tmp_path / "m")
    assert process.returncode == 0 and process.stderr.count("\n") == 1
