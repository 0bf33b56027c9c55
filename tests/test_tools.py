"""The development tools: the layer check, the test totals and the environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools.run_tests import run_suite

REPOSITORY = Path(__file__).resolve().parent.parent


def check_layers(root, path, line):
    source = root / path
    source.parent.mkdir(parents=True)
    source.write_text(f"// A comment.\n{line}\n")
    command = [sys.executable, "-m", "tools.check_layers", root]
    return subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("src/ops/a.c", '#include "graph/builder.h"'),
        ("src/ops/a.c", '#include "base/arena.h"'),
        ("src/graph/a.c", "#include <ferrule/tensor.h>"),
        ("src/runtime/a.c", "#include <sys/mman.h>"),
        ("src/codegen/cpu/a.c", "#include <llvm-c/Core.h>"),
        ("src/cli/a.c", "#include <ferrule/compiler.h>"),
        ("include/ferrule/compiler.h", "#include <ferrule/runtime.h>"),
    ],
)
def test_layer_check_accepts(tmp_path, path, line):
    process = check_layers(tmp_path, path, line)
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "line", "message"),
    [
        ("src/graph/a.c", '#include "ops/softmax.h"', "a.c:2: error: includes ops/softmax.h"),
        ("src/graph/a.h", "# include <passes/fuse.h>", "graph may not use passes"),
        ("src/graph/a.c", '#include "graph/../ops/softmax.h"', "relative to src/"),
        ("src/kernel/a.c", "#include <llvm-c/Core.h>", "only codegen may use LLVM"),
        ("src/runtime/a.c", "#include <ferrule/compiler.h>", "runtime may not use compiler"),
        ("src/cli/a.c", '#include "runtime/pool.h"', "cli may not use runtime"),
        ("include/ferrule/runtime.h", '#include "base/arena.h"', "may not use a private one"),
        ("src/novel/a.c", "#include <stdio.h>", "belongs to no layer"),
    ],
)
def test_layer_check_refuses(tmp_path, path, line, message):
    process = check_layers(tmp_path, path, line)
    assert process.returncode == 1
    assert message in process.stderr


PASSING_CASE = "[ RUN      ] a\n[       OK ] a\n"


@pytest.mark.parametrize(
    ("testcase", "status", "totals"),
    [
        ("", 0, {"passed": 1}),
        ("<skipped/>", 0, {"skipped": 1}),
        ("<error/>", 1, {"failed": 1}),
        ("", 1, {"passed": 1, "failed": 1}),  # the runner itself failed
        (f"<system-out>{2 * PASSING_CASE}</system-out>", 0, {"passed": 2}),
        (f"<failure/><system-out>{PASSING_CASE}</system-out>", 8, {"passed": 1, "failed": 1}),
        ("<failure/><system-out>[ RUN      ] a [ RUN      ] b</system-out>", 8, {"failed": 2}),
    ],
)
def test_totals(tmp_path, testcase, status, totals):
    junit = tmp_path / "report.xml"
    junit.write_text(f"<testsuite><testcase>{testcase}</testcase></testsuite>")
    assert run_suite(["sh", "-c", f"exit {status}"], junit) == totals


def test_python_env_is_made_once_and_again_after_an_interruption(tmp_path):
    (tmp_path / "tools").mkdir()
    script = shutil.copy(REPOSITORY / "tools" / "python-env", tmp_path / "tools")
    (tmp_path / "requirements.lock").write_text("# no packages\n")
    # Stands in for Python: `-m venv FOLDER` copies it there, and `-m pip` ends with PIP_STATUS.
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\n[ "$2" = pip ] && exit "$PIP_STATUS"\nmkdir -p "$3/bin" && cp "$0" "$3/bin"\n'
    )
    python.chmod(0o755)

    def make_environment(pip_status):
        settings = {"XDG_CACHE_HOME": tmp_path, "PYTHON": python, "PIP_STATUS": str(pip_status)}
        return subprocess.run(script, capture_output=True, text=True, env=os.environ | settings)

    interrupted = make_environment(130)
    assert (interrupted.returncode, interrupted.stdout) == (130, "")
    first = make_environment(0)
    assert first.returncode == 0 and "Installing" in first.stderr
    again = make_environment(1)
    assert (again.returncode, again.stdout, again.stderr) == (0, first.stdout, "")

    (tmp_path / "requirements.lock").write_text("# changed\n")
    assert make_environment(0).stdout not in ("", first.stdout)
