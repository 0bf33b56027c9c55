"""ONNX's node tests and the outside corner cases. Each passes, or is in onnx_refusals.txt and is
refused as that says, or is in DISPUTED. A case that starts to pass must leave its list.
A quarter of the node tests run as compiled code, or all of them if FERRULE_TEST_ALL is set.
"""

import os
import warnings
from pathlib import Path

import pytest
from onnx.backend.test.case import node
from onnx_cases import DEVICES, run_cases, write_case

# Cases whose expected values we hold to be wrong.
DISPUTED = {
    # It counts what a last window covers beyond the padding. ONNX Runtime does not, nor do we.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}


def read_refusals():
    """The message for each case. In the file, cases are indented under their message."""
    refusals, message = {}, None
    for line in (Path(__file__).parent / "onnx_refusals.txt").read_text().splitlines():
        if line.startswith(" "):
            refusals.update(dict.fromkeys(line.split(), message))
        elif not line.startswith("#"):
            message = line
    return refusals


REFUSALS = read_refusals()


@pytest.fixture(scope="module")
def node_cases(tmp_path_factory):
    root = tmp_path_factory.mktemp("node")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        for case in node.collect_testcases(None):
            write_case(root / case.name.removeprefix("test_"), case.model, case.data_sets)
    return sorted(root.iterdir())


def judge(ferrule, device, folders):
    failed, errors = run_cases(ferrule, device, folders)
    listed = {folder.name for folder in folders} & (REFUSALS.keys() | DISPUTED)
    assert failed == listed
    lines = errors.splitlines()
    for name in failed - DISPUTED:
        assert any(f"/{name}/model.onnx" in line and REFUSALS[name] in line for line in lines), name


@pytest.mark.parametrize("device", DEVICES)
def test_node_cases(ferrule, node_cases, device):
    assert len(node_cases) > 2000
    # Compiling them all takes minutes. Neighbours test one operator, so a stride misses little.
    is_whole = device == "reference" or os.environ.get("FERRULE_TEST_ALL")
    judge(ferrule, device, node_cases if is_whole else node_cases[::4])


@pytest.mark.parametrize("device", DEVICES)
def test_corner_cases(ferrule, test_data, device):
    judge(ferrule, device, sorted((test_data / "cases" / "corners").glob("onnx_*")))
