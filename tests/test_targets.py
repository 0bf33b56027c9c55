"""Modules for other processors, run under qemu-user, and modules for several."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from kernel_cases import ROWS, write_row

from tools.aarch64 import compile_cases, emulated_runner

DIGITS = Path(__file__).parent.parent / "examples" / "digits"
DIGITS_FLAGS = "--flagfile=run_module_io_flags.txt"
NOT_POSSIBLE = 3


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, cwd=DIGITS, timeout=600)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}: run tools/setup")


@pytest.fixture(scope="module")
def on():
    """The words that start ferrule-run on an AArch64 processor."""
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    return {processor: emulated_runner(processor) for processor in ("cortex-a53", "max")}


@pytest.fixture(scope="module")
def kernel_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for name, row in ROWS.items():
        write_row(folder / name, **row)
    return folder


@pytest.fixture
def digits_for(ferrule, tmp_path):
    def compile_for(target):
        module = tmp_path / f"{target}.frl"
        process = ferrule("compile", DIGITS / "model.onnx", f"--target={target}", "-o", module)
        assert process.returncode == 0, process.stderr
        return module

    return compile_for


def assert_all_pass(runner, roots, count, target, scratch):
    compile_cases(roots, target, scratch)
    process = run(*runner, "test", scratch)
    assert process.stdout.endswith(f"\n{count} passed, 0 failed\n"), process.stdout + process.stderr


def test_every_generator_is_right_on_aarch64(on, kernel_cases, tmp_path):
    assert_all_pass(on["cortex-a53"], [kernel_cases], len(ROWS), "aarch64", tmp_path)


def test_integer_products_are_right_with_i8mm(on, kernel_cases, tmp_path):
    roots = [kernel_cases / name for name, row in ROWS.items() if row["kernels"] == ["integer"]]
    assert_all_pass(on["max"], roots, len(roots), "aarch64+i8mm", tmp_path)


def test_the_reported_bugs_pass_on_aarch64(on, test_data, tmp_path):
    reports = test_data / "cases" / "reports"
    assert_all_pass(on["cortex-a53"], [reports], len(list(reports.iterdir())), "aarch64", tmp_path)


@pytest.mark.parametrize(
    ("name", "target", "multiply"),
    [
        ("matmul_in_passes_over_a_long_depth", "aarch64", "fmla"),
        ("convolutions_stay_channels_last", "aarch64", "fmla"),
        ("integer_convolution", "aarch64+i8mm", "usdot"),
    ],
)
def test_tiles_stay_in_neon_registers(ferrule, kernel_cases, name, target, multiply):
    model = kernel_cases / name / "model.onnx"
    assembly = ferrule("inspect", model, "--stage=asm", f"--target={target}").stdout
    loops = re.findall(r"^(\.LBB\d+_\d+):\n((?:\t.*\n)*?)\t\S+\t.*\1$", assembly, re.MULTILINE)
    tiles = [body for _, body in loops if len(re.findall(rf"{multiply}\tv\d+\.4s", body)) >= 8]
    # A loop that writes results is a transform or an epilogue.
    tiles = [body for body in tiles if not re.search(r"\tst\w+\t.*\[x", body)]
    assert tiles
    assert not any(re.search(r"\t(ld|st)\w+\tq.*\[sp", body) for body in tiles)


def test_each_processor_picks_the_best_code_that_it_can_run(ferrule, on, digits_for):
    module = digits_for("aarch64,x86-64-v3,aarch64+i8mm,x86-64-v4")
    has_v4 = " avx512vl " in Path("/proc/cpuinfo").read_text()
    here = json.loads(ferrule("inspect", module, "--json").stdout)
    assert here["targets"] == ["x86-64-v4", "x86-64-v3", "aarch64+i8mm", "aarch64"]
    assert here["target"] == ("x86-64-v4" if has_v4 else "x86-64-v3")
    assert ferrule("run", module, DIGITS_FLAGS, cwd=DIGITS).returncode == 0
    for processor, target in (("cortex-a53", "aarch64"), ("max", "aarch64+i8mm")):
        assert f"target    {target}, picked" in run(*on[processor], "inspect", module).stdout
        assert run(*on[processor], "run", module, DIGITS_FLAGS).stdout == "all results match\n"


def test_the_order_of_the_targets_does_not_matter(digits_for):
    first = digits_for("x86-64-v3,x86-64-v4").read_bytes()
    assert digits_for("x86-64-v4,x86-64-v3,x86-64-v4").read_bytes() == first


def test_check_reads_the_weights_of_every_target(ferrule, digits_for):
    module = digits_for("x86-64-v3,aarch64")
    content = bytearray(module.read_bytes())
    content[-1] ^= 1
    module.write_bytes(content)
    assert ferrule("run", module, DIGITS_FLAGS, cwd=DIGITS).returncode == 0
    assert "weights fail their checksum" in ferrule("check", module).stderr


@pytest.mark.parametrize(
    ("processor", "target", "words"),
    [
        ("Nehalem", "x86-64-v4,x86-64-v3,aarch64", "for x86-64-v3, and this machine lacks AVX\n"),
        ("max,-fma", "x86-64-v3", "lacks FMA\n"),
        ("max,-avx512f", "x86-64-v4", "lacks AVX-512 F\n"),
        ("max", "aarch64", "lacks AArch64\n"),
    ],
)
def test_x86_names_what_it_lacks(build_folder, digits_for, processor, target, words):
    need("qemu-x86_64")
    runner = ["qemu-x86_64", "-cpu", processor, build_folder / "ferrule-run"]
    process = run(*runner, "run", digits_for(target), DIGITS_FLAGS)
    assert process.returncode == NOT_POSSIBLE
    assert words in process.stderr


@pytest.mark.parametrize(("target", "lacks"), [("aarch64+i8mm", "I8MM"), ("x86-64-v3", "x86-64")])
def test_aarch64_names_what_it_lacks(on, digits_for, target, lacks):
    process = run(*on["cortex-a53"], "run", digits_for(target), DIGITS_FLAGS)
    assert process.returncode == NOT_POSSIBLE
    assert f"this machine lacks {lacks}\n" in process.stderr
