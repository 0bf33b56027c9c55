"""The development tools: the layer check, the test totals, the environment and the benchmarks."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import cases, engines
from bench.report import report
from tools.run_tests import run_suite

REPOSITORY = Path(__file__).resolve().parent.parent
LIMITS = {
    "threads": 2,
    "vector_bits": 256,
    "fma_gflops": 200,
    "read_gb_per_s": 1,
    "copy_gb_per_s": 1,
}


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


@pytest.mark.parametrize(
    ("result", "error"),
    [([1.0, -4.0], 0), ([2.0, -4.0], 0.25), ([math.nan, -4.0], math.inf), ([[1.0, -4]], math.inf)],
)
def test_bench_error_is_relative_to_the_largest_value(result, error):
    assert cases.relative_error([np.array(result)], [np.array([1.0, -4.0])]) == error


def test_bench_times_a_peer_only_if_it_is_right(tmp_path):
    case = shutil.copytree(REPOSITORY / "examples" / "digits", tmp_path / "digits")
    right = engines.prepare_peer("ONNX Runtime", case, 1, tmp_path)
    engines.time_round(right, runs=2)
    assert right.failure is None and right.median_ms() > 0 and right.peak_bytes > 1e6

    np.save(case / "output_0.npy", np.load(case / "output_0.npy") + 0.01)
    wrong = engines.prepare_peer("ONNX Runtime", case, 1, tmp_path)
    text = report([wrong], [LIMITS])
    assert "FAILED: digits on ONNX Runtime: wrong results at 100x1x8x8" in text
    assert "Speed" not in text


def test_bench_report_arithmetic():
    facts = {"flops": 1e9, "weight_bytes": 100e6, "live_bytes": 10e6, "arena_bytes": 11e6}
    ours = {"facts": facts, "peak_bytes": 150e6, "prepare_s": 4.0}
    entries = [
        engines.Entry("gpt2", "Ferrule", round_medians_ms=[10], **ours),
        engines.Entry("gpt2", "ONNX Runtime", round_medians_ms=[80], prepare_s=1.0),
        engines.Entry("vit", "Ferrule", round_medians_ms=[20], **ours),
        engines.Entry("vit", "ONNX Runtime", round_medians_ms=[10], prepare_s=0.1),
        engines.Entry("gpt2_dynamic", "Ferrule", round_medians_ms=[11], **ours),
        engines.Entry("gpt2_dynamic", "ONNX Runtime", round_medians_ms=[99], prepare_s=1.0),
    ]
    text = " ".join(report(entries, [LIMITS]).split())
    assert "Geometric mean over gpt2, vit: 2.00x" in text
    assert "gpt2_dynamic takes +10.0% time" in text
    assert "| gpt2 | 4.00 | 5.00 |" in text and "| vit | 4.00 | 3.00 (over) |" in text
    assert "| gpt2 | Ferrule | 150 | 143 (over) |" in text
    assert "| 0% | 50% |" in text
