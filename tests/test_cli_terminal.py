"""What the command offers people: progress, timelines, completion and the manual page."""

import contextlib
import itertools
import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest

DIGITS = Path(__file__).parent.parent / "examples" / "digits"
BENCH = ["bench", DIGITS / "model.onnx", f"--input=@{DIGITS}/input_0.npy"]
ERASE = "\r\033[K"


def on_a_terminal(build_folder, *words):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "FERRULE_CACHE": "off"}
    command = [build_folder / "ferrule", *words]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the other end has closed
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


def test_long_work_shows_progress_and_erases_it(build_folder):
    progress, _, rest = on_a_terminal(build_folder, *BENCH).rpartition(ERASE)
    seconds = re.findall(r"\r\[ *([\d.]+) s\] \w", progress)
    assert seconds
    assert float(seconds[0]) >= 1
    assert "\n" not in progress
    assert rest.startswith("main: median")


def test_a_pipe_gets_no_progress(ferrule):
    assert ferrule(*BENCH, env={"TERM": "xterm"}).stderr == ""


def test_a_trace_has_every_launch_inside_its_call(ferrule, tmp_path):
    path = tmp_path / "trace.json"
    assert ferrule(*BENCH, "--runs=2", "--threads=2", f"--trace={path}").returncode == 0
    module = json.loads(ferrule("inspect", DIGITS / "model.onnx", "--json").stdout)
    events = json.loads(path.read_text())["traceEvents"]
    calls, slices = ([e for e in events if e.get("cat") == kind] for kind in ("call", "kernel"))
    assert len(calls) == 2
    assert {e["name"] for e in slices} == {kernel["name"] for kernel in module["kernels"]}
    assert {e["tid"] for e in slices} <= {e["tid"] for e in events if e["name"] == "thread_name"}
    tasks = []
    for call in calls:
        inside = [e for e in slices if call["ts"] <= e["ts"] <= call["ts"] + call["dur"] - e["dur"]]
        launches = {e["args"]["launch"] for e in inside}
        assert launches == set(range(module["functions"][0]["launches"]))
        tasks.append(sum(e["args"]["tasks"] for e in inside))
    assert tasks[0] == tasks[1]
    for first, second in itertools.pairwise(slices):
        if first["args"]["launch"] != second["args"]["launch"]:
            assert first["ts"] + first["dur"] <= second["ts"] + 0.002


COMPLETIONS = [
    ("ins", {"inspect"}),
    ("bench --tr", {"--trace"}),
    ("run --tr", set()),
    ("compile --target=aa", {"aarch64", "aarch64+i8mm"}),
    ("inspect --stage as", {"asm"}),
    ("run --device=", {"cpu", "cuda", "hip", "opencl", "reference"}),
    ("completion z", {"zsh"}),
]


@pytest.mark.parametrize(("line", "expected"), COMPLETIONS)
def test_bash_completes(ferrule, line, expected):
    words = line.replace("=", " = ").split()
    script = ferrule("completion", "bash").stdout
    script += f"COMP_WORDS=(ferrule {' '.join(words)}); COMP_CWORD={len(words)}; _ferrule\n"
    offered = subprocess.check_output(["bash", "-c", script + 'echo "${COMPREPLY[@]}"'], text=True)
    assert set(offered.replace("=", "").split()) == expected


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_read_their_scripts(ferrule, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    subprocess.run([shell, "-n"], input=ferrule("completion", shell).stdout, text=True, check=True)


def test_the_manual_page_has_all_that_help_has(ferrule):
    page = subprocess.run(
        ["man", "--warnings", "-l", "-"],
        input=ferrule("manual").stdout,
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C", "MANWIDTH": "100"},
    )
    assert (page.returncode, page.stderr) == (0, "")
    words = set(page.stdout.split())
    commands = re.findall(r"^  ([a-z]+) ", ferrule("--help").stdout, re.MULTILINE)
    assert "bench" in commands
    for command in commands:
        text = re.sub(r"usage:|  --help .*", "", ferrule(command, "--help").stdout)
        assert set(text.split()) <= words


@pytest.mark.parametrize("line", ["completion tcsh", "completion", "manual run"])
def test_wrong_operands_get_the_usage(ferrule, line):
    process = ferrule(*line.split())
    assert process.returncode == 2
    assert f"usage: ferrule {line.split()[0]}" in process.stderr
