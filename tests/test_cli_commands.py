"""Help, and the compile, check, bench, inspect and test commands, on good input."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_models import WEIGHT, dense_model, identity_model, lookup_model, write
from onnx import TensorProto

COMMANDS = ["compile", "run", "bench", "check", "test", "verify", "reduce", "inspect"]
INPUTS = ["--input=1x3xf32=1 0 0", "--input=4xf32=1"]
EXPECTED = ["--expected_output=1x4xf32=0.5 0.625 0.75 0.875", "--expected_output=(ignored)"]


@pytest.fixture(scope="module")
def succeed(ferrule):
    """Runs the command, which must succeed, and returns what it printed."""

    def run(*arguments, **options):
        process = ferrule(*arguments, **options)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write(tmp_path_factory.mktemp("dense") / "model.onnx", dense_model())


@pytest.fixture(scope="module")
def module(succeed, model):
    path = model.with_name("known-by-content.onnx")
    assert succeed("compile", model, "-o", path) == ""
    return path


def test_version(succeed):
    assert re.fullmatch(r"ferrule \d+\.\d+\.\d+\n", succeed("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_the_manual_have_every_command_and_flag(succeed, command):
    manual = (Path(__file__).parent.parent / "docs" / "command-line.md").read_text()
    assert f"\n  {command} " in succeed("--help")
    text = succeed(command, "--help")
    assert f"usage: ferrule {command} " in text
    flags = re.findall(r"^  (-[-\w]+)", text, re.MULTILINE)
    assert "--target" in flags
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


@pytest.mark.parametrize("threads", [1, 3])
def test_a_module_runs(succeed, module, threads):
    assert succeed("run", module, f"--threads={threads}", *INPUTS, *EXPECTED).endswith("match\n")


def test_a_module_runs_without_the_compiler(build_folder, model, module, tmp_path):
    alone = shutil.copy(build_folder / "ferrule", tmp_path)

    def run(path):
        words = [alone, "run", path, *INPUTS, *EXPECTED]
        return subprocess.run(words, capture_output=True, text=True, env={})

    assert run(module).returncode == 0
    refused = run(model)
    assert refused.returncode == 3
    assert "cannot load the compiler" in refused.stderr


def test_models_and_modules_come_through_pipes(succeed, model, module):
    compiled = succeed("compile", "-", "-o", "-", input=model.read_bytes(), text=False)
    for content in (compiled, module.read_bytes()):
        assert b"match" in succeed("run", "-", *INPUTS, *EXPECTED, input=content, text=False)


def test_compiling_twice_gives_the_same_bytes(succeed, model, module, tmp_path):
    succeed("compile", model, "-o", tmp_path / "again.frl")
    assert (tmp_path / "again.frl").read_bytes() == module.read_bytes()


def test_check_passes_a_model_and_a_module(succeed, model, module):
    assert succeed("check", model) == f"{model}: no errors\n"
    assert succeed("check", module) == f"{module}: no errors\n"


def test_inspect_shows_a_model_as_its_module(succeed, model, module):
    text = succeed("inspect", module)
    assert text == succeed("inspect", model)
    assert "x: f32[batch,3]" in text
    assert "total: f32[batch,4]" in text
    facts = json.loads(succeed("inspect", module, "--json"))
    assert facts["weight_bytes"] >= WEIGHT.nbytes
    assert facts["functions"][0]["inputs"][0]["shape"] == ["batch", 3]
    assert sum(k["launches"] for k in facts["kernels"]) == facts["functions"][0]["launches"]
    assert "MatMul" in str([kernel["sources"] for kernel in facts["kernels"]])


@pytest.mark.parametrize("pin", ["--size=batch=100", "--shape=x=100x3"])
def test_compile_flags_reach_the_compiler(succeed, model, pin):
    facts = json.loads(succeed("inspect", model, "--json", pin, "--target=x86-64-v4"))
    assert facts["target"] == "x86-64-v4"
    assert facts["functions"][0]["results"][0]["type"] == "f32[100,4]"
    assert facts["live_bytes"] >= 100 * (4 + 4) * 4
    assert facts["arena_bytes"] == facts["functions"][0]["arena_bytes"]


def test_inspect_prints_stages(succeed, model):
    assert "batch" in succeed("inspect", model, "--stage=import")
    assert succeed("inspect", model, "--dot").startswith("digraph")


def test_names_from_a_model_stay_plain(succeed, tmp_path):
    model = identity_model(TensorProto.FLOAT, [1])
    model.graph.node[0].output[0] = model.graph.output[0].name = 'é"\\\x1b[2J'
    path = write(tmp_path / "model.onnx", model)
    facts = json.loads(succeed("inspect", path, "--json"))
    assert facts["functions"][0]["results"][0]["name"] == r'é"\\x1b[2J'
    assert "\x1b" not in succeed("inspect", path) + succeed("run", path, "--input=1xf32")


def test_bench_times_seeded_inputs(succeed, module, tmp_path):
    outputs = []
    for name in ("first.npy", "second.npy"):
        flags = ["--size=batch=64", "--runs=7", f"--output=@{tmp_path / name}", "--output="]
        timing = json.loads(succeed("bench", module, "--json", "--threads=2", *flags))
        outputs.append(np.load(tmp_path / name))
        assert (timing["runs"], timing["threads"]) == (7, 2)
        assert 0 < timing["min_ms"] <= timing["median_ms"] <= timing["max_ms"]
        assert 2 * 64 * 3 * 4 <= timing["flops"] <= 4 * 2 * 64 * 3 * 4
    np.testing.assert_array_equal(*outputs)
    assert outputs[0].shape == (64, 4)
    assert outputs[0].std() > 0.1


def test_bench_makes_valid_indices(succeed, tmp_path):
    model = write(tmp_path / "model.onnx", lookup_model())
    assert "(3 runs" in succeed("bench", model, "--size=count=500", "--runs=3")


def test_bench_ranks_kernels(succeed, module):
    flags = [*INPUTS, "--runs=5", "--profile"]
    assert re.search(r"GFLOP/s +GB/s.*MatMul", succeed("bench", module, *flags), re.DOTALL)
    kernels = json.loads(succeed("bench", module, *flags, "--json"))["kernels"]
    assert [k["ms"] for k in kernels] == sorted((k["ms"] for k in kernels), reverse=True)
    assert sum(k["share"] for k in kernels) == pytest.approx(1, abs=0.01)


def write_case(folder, *runs):
    write(folder / "model.onnx", lookup_model())
    for number, (index, rows) in enumerate(runs):
        np.save(folder / f"rows_{number}.npy", WEIGHT[rows])
        flags = f"--input={len(index)}xi64={index}\n--expected_output=@rows_{number}.npy\n"
        (folder / f"run_module_io_flags_{number}.txt").write_text(flags)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_test_goes_on_after_failures(ferrule, tmp_path, device):
    right, other_size, wrong = ([2], [2]), ([0, 1, 1], [0, 1, 1]), ([1], [0])
    write_case(tmp_path / "a_wrong", right, wrong)
    write_case(tmp_path / "b_cut", right)
    (tmp_path / "b_cut" / "model.onnx").write_bytes(lookup_model().SerializeToString()[:30])
    write_case(tmp_path / "c_unchecked")
    (tmp_path / "c_unchecked" / "run_module_io_flags.txt").write_text("--input=1xi64")
    write_case(tmp_path / "d" / "right", right, other_size)
    process = ferrule("test", ".", f"--device={device}", cwd=tmp_path)
    assert process.returncode == 1
    assert process.stdout.splitlines() == [
        "FAIL ./a_wrong",
        "FAIL ./b_cut",
        "FAIL ./c_unchecked",
        "pass ./d/right",
        "1 passed, 3 failed",
    ]
    assert "a_wrong/run_module_io_flags_1.txt" in process.stderr
    assert "a_wrong/run_module_io_flags_0.txt" not in process.stderr
    process = ferrule("test", "d", "a_wrong/", "--atol=1", f"--device={device}", cwd=tmp_path)
    assert (process.returncode, process.stdout.splitlines()[-1]) == (0, "2 passed, 0 failed")
