"""Many threads on one module, with forks in between: tests/threads.c."""

import json
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DOUBLE = "ferrule ir 1\nfunction main(%x: f32[n]) {\n  %y = add %x, %x\n  return %y\n}\n"


@pytest.fixture
def serve(ferrule, tmp_path):
    module, program = tmp_path / "double.frl", tmp_path / "threads"
    process = ferrule("compile", "-", "-o", module, input=DOUBLE)
    assert process.returncode == 0, process.stderr

    def build_and_run(*flags):
        build = ["cc", "-O1", "-D_GNU_SOURCE", "-Iinclude", "tests/threads.c", *flags]
        subprocess.run([*build, "-lm", "-pthread", "-o", program], cwd=REPOSITORY, check=True)
        # ThreadSanitizer cannot live with the widest randomisation of addresses.
        layout = ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []
        run = subprocess.run(
            [*layout, program, module], capture_output=True, text=True, timeout=600
        )
        assert (run.returncode, run.stderr) == (0, "")
        return json.loads(run.stdout)

    return build_and_run


def test_results_are_right_and_memory_stays_flat(serve, build_folder):
    outcome = serve(build_folder / "libferrule_runtime.a")
    assert outcome["wrong"] == 0
    assert outcome["growth_kb"] < 256


def test_there_is_no_data_race(serve):
    folders = [REPOSITORY / "src" / name for name in ("base", "tensorio", "module", "runtime")]
    sources = [path for folder in folders for path in folder.glob("*.c")]
    assert serve("-fsanitize=thread", "-Isrc", '-DFERRULE_VERSION=""', *sources)["wrong"] == 0
