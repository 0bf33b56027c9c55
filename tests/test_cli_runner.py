"""ferrule-run: the commands for modules, with no compiler."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

DIGITS = Path(__file__).parent.parent / "examples" / "digits"


@pytest.fixture(scope="module")
def case(ferrule, tmp_path_factory):
    folder = shutil.copytree(DIGITS, tmp_path_factory.mktemp("runner") / "digits")
    assert ferrule("compile", "model.onnx", "-o", "model.frl", cwd=folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def runner(build_folder, case):
    def run(line):
        words = [build_folder / "ferrule-run", *line.split()]
        return subprocess.run(words, capture_output=True, text=True, cwd=case, timeout=60)

    return run


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("run model.frl --flagfile=run_module_io_flags.txt", "all results match\n"),
        ("test .", "1 passed, 0 failed\n"),
        ("check model.frl", "no errors\n"),
        ("inspect model.frl --json", "}\n"),
    ],
)
def test_it_works_on_modules(runner, line, ending):
    process = runner(line)
    assert process.returncode == 0, process.stderr
    assert process.stdout.endswith(ending)


def test_it_times_a_module(runner):
    process = runner("bench model.frl --input=@input_0.npy --runs=3 --json")
    assert json.loads(process.stdout)["runs"] == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run model.onnx", "not a Ferrule module\n  hint: make one with ferrule compile"),
        ("compile model.onnx -o x.frl", "ferrule-run: error: unknown command 'compile'"),
        ("run model.frl --target=host", "run does not take --target"),
        ("bench", "usage: ferrule-run bench MODULE [flags]"),
    ],
)
def test_it_refuses_what_needs_the_compiler(runner, line, words):
    process = runner(line)
    assert process.returncode == 2
    assert words in process.stderr


def test_it_cannot_load_the_compiler(build_folder):
    assert b"libferrule.so" in (build_folder / "ferrule").read_bytes()
    assert b"libferrule.so" not in (build_folder / "ferrule-run").read_bytes()
