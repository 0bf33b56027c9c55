"""The three GPU emitters: what the vendors' tools say of the code, and what it computes in PoCL and
in an interpreter of PTX."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from gpu_scalars import every_operation, write_inputs
from kernel_cases import ROWS, inspect, write_row

from bench.gpu import kit, workloads
from tools import gpu_code

NOT_POSSIBLE = 3
PRODUCTS = ["matmul_with_epilogue_and_both_tails", "attention_with_bias", "integer_convolution"]
OTHERS = ["layer_norm_from_its_steps", "scan_with_epilogue", "transposes_fuse_into_their_reader"]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for name in PRODUCTS + OTHERS:
        row = ROWS[name]  # at a length that the interpreter gets through quickly
        write_row(folder / name, row["graph"], [{"n": 1}, {"n": 70}][-len(row["sizes"]) :])
    return folder


@pytest.fixture(scope="module")
def interpreted(build_folder):
    """The environment in which the CUDA driver is a mock that interprets PTX."""
    folder = build_folder / "mock"
    assert (folder / "libcuda.so.1").exists(), "run make test, or build the target mock_cuda"
    return {"LD_LIBRARY_PATH": str(folder), "MOCK_GPU_INTERPRETS": "1"}


@pytest.mark.parametrize("target", gpu_code.TARGETS)
@pytest.mark.parametrize("name", [*PRODUCTS, OTHERS[0]])
def test_products_use_the_matrix_units_and_nothing_spills(cases, tmp_path, name, target):
    if target.startswith("sm_") and not gpu_code.PTXAS:
        pytest.skip("needs ptxas, of the CUDA toolkit")
    code = gpu_code.examine(cases / name / "model.onnx", target, "f16", tmp_path)
    assert code.large_products == (name in PRODUCTS)
    assert code.problems(is_narrowed=True) == []


@pytest.mark.skipif(not gpu_code.PTXAS, reason="needs ptxas, of the CUDA toolkit")
@pytest.mark.parametrize(
    "operator", [op for op in workloads.TIMED if op.dtype != "f32"], ids=lambda op: op.name
)
def test_what_is_timed_uses_the_matrix_units_with_no_flag(tmp_path, operator):
    code = gpu_code.examine(kit.write_operator(operator, tmp_path), "sm_90", "f32", tmp_path)
    assert len(code.kernels) == 1 and code.problems(is_narrowed=True) == []


def test_onnx_attention_in_f16_uses_the_matrix_units_with_no_flag(tmp_path):
    operands = ", ".join(f"float16[1,2,96,32] {name}" for name in "qkv")
    text = f"g ({operands}) => (float16[1,2,96,32] y) {{ y = Attention (q, k, v) }}"
    onnx.save(onnx.parser.parse_model(f'<opset_import: ["" : 23]> {text}'), tmp_path / "m.onnx")
    code = gpu_code.examine(tmp_path / "m.onnx", "gfx942", "f32", tmp_path)
    assert code.large_products == 1 and code.problems(is_narrowed=True) == []


def test_a_code_object_asks_the_runtime_for_no_hidden_arguments(ferrule, cases, tmp_path):
    flags = ["--target=gfx942", f"--dump={tmp_path}", "-o", os.devnull]
    assert ferrule("compile", cases / OTHERS[0] / "model.onnx", *flags).returncode == 0
    words = ["llvm-readelf-19", "--notes", tmp_path / "gfx942.hsaco"]
    notes = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "amdgcn-amd-amdhsa--gfx942" in notes and "hidden_" not in notes


def test_amd_rounds_a_product_before_it_narrows_it(ferrule, tmp_path):
    """One v_fma_mix would round once, and turn -0 into +0."""
    (tmp_path / "model.ir").write_text("""ferrule ir 1
        function main(%x: f16[64], %y: f16[64]) { %z = mul %x, %y; return %z }""")
    assembly = inspect(ferrule, tmp_path / "model.ir", "--target=gfx1100", "--stage=asm")
    assert "v_cvt_f16_f32" in assembly and "v_fma_mix" not in assembly


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "sm_80"])
def test_the_next_tile_is_fetched_before_this_one_is_multiplied(ferrule, tmp_path, target):
    (tmp_path / "model.ir").write_text("""ferrule ir 1
        function main(%x: f16[512,512], %y: f16[512,512]) { %z = matmul %x, %y; return %z }""")
    assembly = inspect(ferrule, tmp_path / "model.ir", f"--target={target}", "--stage=asm")
    steps = re.findall(r"(s_barrier|bar\.sync)|(global_load|ld\.global)|(mfma|mma)", assembly)
    order = "".join("b" if barrier else "f" if fetch else "m" for barrier, fetch, _ in steps)
    assert re.fullmatch("f+bf+m+", order)
    if target == "sm_80":  # ptxas keeps that order only across a real instruction
        assert assembly.rindex("ld.global") < assembly.index("bar.warp") < assembly.index("mma")


@pytest.mark.parametrize(
    ("name", "precision", "tolerance"),
    [(name, "f32", 1e-4) for name in PRODUCTS + OTHERS]
    + [(PRODUCTS[0], "f16", 2e-3), (PRODUCTS[0], "bf16", 2e-2), (PRODUCTS[1], "f16", 5e-3)],
)
def test_ptx_matches_onnx_runtime(ferrule, cases, interpreted, name, precision, tolerance):
    flags = ["--device=cuda", f"--precision={precision}", f"--atol={tolerance}"]
    process = ferrule("test", cases / name, *flags, env=interpreted)
    assert process.stdout.endswith("1 passed, 0 failed\n"), process.stdout + process.stderr


@pytest.mark.parametrize("target", ["opencl", "sm_80"])
def test_every_operation_gives_the_bits_that_it_does_on_a_cpu(
    ferrule, interpreted, tmp_path, target
):
    text, rows = every_operation()
    (tmp_path / "model.ir").write_text(text)
    inputs = write_inputs(tmp_path)

    def results(target):
        outputs = [f"--output=@{dtype}.npy" for dtype in rows]
        words = ["run", "model.ir", f"--target={target}", *inputs, *outputs]
        process = ferrule(*words, cwd=tmp_path, env=interpreted)
        assert process.returncode == 0, process.stderr
        return {dtype: np.load(tmp_path / f"{dtype}.npy") for dtype in rows}

    expected, found = results("host"), results(target)
    assert [
        f"{name} of {dtype}"
        for dtype, names in rows.items()
        for name, a, b in zip(names, expected[dtype], found[dtype], strict=False)
        if not np.array_equal(a, b)
    ] == []


def test_ptx_reports_the_first_index_that_is_out_of_range(ferrule, interpreted, tmp_path):
    (tmp_path / "model.ir").write_text("""ferrule ir 1
        function main(%x: f32[3], %at: i64[2]) {
          %y: f32[2] = gather %x, %at [?]
          return %y
        }""")
    words = ["run", "model.ir", "--target=sm_80", "--input=3xf32=1,2,3"]
    process = ferrule(*words, "--input=2xi64=2,0", cwd=tmp_path, env=interpreted)
    assert process.returncode == 0 and "3 1" in process.stdout, process.stderr
    process = ferrule(*words, "--input=2xi64=2,4294967296", cwd=tmp_path, env=interpreted)
    assert process.returncode == 2 and "out of range" in process.stderr


@pytest.mark.parametrize("fill", [0.0, -0.0, 3.0], ids=str)
def test_ptx_pads_whole_words(ferrule, interpreted, tmp_path, fill):
    (tmp_path / "model.ir").write_text(f"""ferrule ir 1
        function main(%x: f16[5,8]) {{
          %fill: f16[] = constant {fill}
          %y: f16[8,8] = pad %x, %fill before=[1,0]
          return %y
        }}""")
    x = np.arange(1, 41, dtype=np.float16).reshape(5, 8)
    np.save(tmp_path / "x.npy", x)
    words = ["run", "model.ir", "--target=sm_80", "--input=@x.npy", "--output=@y.npy"]
    process = ferrule(*words, cwd=tmp_path, env=interpreted)
    assert process.returncode == 0, process.stderr
    expected = np.pad(x, [(1, 2), (0, 0)], constant_values=fill)
    assert np.load(tmp_path / "y.npy").tobytes() == expected.tobytes()


def test_one_module_holds_cpus_and_gpus_in_any_order(ferrule, cases, tmp_path):
    targets = ["x86-64-v3", "gfx1100", "sm_90", "sm_80", "opencl"]
    for name, order in (("first", targets), ("second", [*reversed(targets), "sm_80"])):
        flags = [f"--target={','.join(order)}", "-o", tmp_path / name]
        assert ferrule("compile", cases / OTHERS[0] / "model.onnx", *flags).returncode == 0
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert json.loads(ferrule("inspect", tmp_path / "first", "--json").stdout)["targets"] == targets


def test_dump_writes_each_image(ferrule, cases, tmp_path):
    flags = ["--target=gfx942,sm_90,opencl:gfx1100", f"--dump={tmp_path}", "-o", os.devnull]
    assert ferrule("compile", cases / OTHERS[0] / "model.onnx", *flags).returncode == 0
    assert (tmp_path / "gfx942.hsaco").read_bytes().startswith(b"\x7fELF")
    assert (tmp_path / "sm_90.ptx").read_text().count(".target sm_90") == 1
    assert "kernel " in (tmp_path / "opencl:gfx1100.cl").read_text()


@pytest.mark.parametrize(
    ("linker", "words"),
    [(None, "apt-get install lld-"), ("echo no room >&2; exit 1", "no room")],
    ids=["missing", "failing"],
)
def test_trouble_with_the_linker_leaves_nothing_behind(ferrule, cases, tmp_path, linker, words):
    if Path("/opt/rocm/llvm/bin/ld.lld").exists() and not linker:
        pytest.skip("ROCm's linker would be found")
    programs, work = tmp_path / "programs", tmp_path / "work"
    programs.mkdir()
    work.mkdir()
    if linker:
        (programs / "ld.lld").write_text(f"#!/bin/sh\n{linker}\n")
        (programs / "ld.lld").chmod(0o755)
    flags = ["--target=gfx1100", "-o", work / "model.frl"]
    environment = {"PATH": str(programs), "TMPDIR": str(work)}
    process = ferrule("compile", cases / OTHERS[0] / "model.onnx", *flags, env=environment)
    assert process.returncode == NOT_POSSIBLE and words in process.stderr
    assert not list(work.iterdir())
