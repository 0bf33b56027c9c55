"""A part of `make conformance`, the way it judges, and the outside corner cases."""

import subprocess
import sys
from pathlib import Path

import pytest
from onnx_cases import DEVICES, run_cases

from conformance import known, page
from conformance.folders import judge
from conformance.suite import Outcome
from tools.command import REPOSITORY


@pytest.mark.parametrize(
    ("suite", "device", "part"),
    [
        ("onnx", "reference", 1),
        ("onnx", "cpu", 0.2),
        ("corpus", "reference", 1),
        ("corpus", "cpu", 0.2),
        ("opinfo", "cpu", 0.015),
    ],
)
def test_a_suite_agrees_with_its_list(request, suite, device, part):
    if suite == "corpus":
        request.getfixturevalue("test_data")
    flags = ["--suites", suite, f"--device={device}", f"--part={part}"]
    process = subprocess.run(
        [sys.executable, "-m", "conformance", *flags],
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert " pass; 0 disagree" in process.stdout


@pytest.mark.parametrize("device", DEVICES)
def test_onnx_corner_cases(ferrule, test_data, device):
    folders = sorted((test_data / "cases" / "corners").glob("onnx_*"))
    failed, errors = run_cases(ferrule, device, folders)
    assert folders and not failed, errors


LIST = known.parse("""\
refused: no such op
  a b
differs: a reason
  | that goes on
  c
""")


@pytest.mark.parametrize(
    ("name", "outcome", "agrees"),
    [
        ("a", Outcome("refused", "error: no such op here"), True),
        ("a", Outcome("refused", "error: another cause"), False),
        ("a", Outcome("passed"), False),
        ("a", Outcome("differs"), False),
        ("c", Outcome("differs"), True),
        ("c", Outcome("broke"), False),
        ("d", Outcome("passed"), True),
        ("d", Outcome("refused", "error: no such op"), False),
    ],
)
def test_a_list_may_be_wrong_in_either_direction(name, outcome, agrees):
    assert (known.disagreements({name: outcome}, LIST, "abcd") == []) == agrees


def test_a_listed_case_must_exist():
    assert known.disagreements({}, LIST, "ab") == ["c is listed, but there is no such case"]


@pytest.mark.parametrize(
    ("last_line", "messages", "verdict"),
    [
        ("pass x", "", "passed"),
        ("pass x", "warning: the checker refused a schedule", "broke"),
        ("FAIL x (Segmentation fault)", "error: first", "broke"),
        ("FAIL x", "", "broke"),
        ("FAIL x", "error: result 0 (y) differs in 1 of 2 elements", "differs"),
        ("FAIL x", "error: Det is not supported", "refused"),
    ],
)
def test_how_a_case_ended(last_line, messages, verdict):
    assert judge(last_line, messages, Path("x")).verdict == verdict


def test_a_suite_that_did_not_run_keeps_its_section():
    updated = page.updated("## A\n\nold a\n\n## B\n\nold b\n", {"A": None, "B": "new b"})
    assert updated.endswith("## A\n\nold a\n\n## B\n\nnew b\n")
