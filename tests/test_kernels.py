"""The passes and the generators, end to end: right answers under each schedule, the fusion that is
expected, and machine code that is as the generators mean it."""

import json
import re

import numpy as np
import pytest
from kernel_cases import ROWS, RUNNABLE_TARGETS, inspect, write_row
from onnx import numpy_helper, save
from onnx_cases import parse_model

MULTIPLIES = {
    "x86-64-v3": ("ymm", "vpmaddwd"),
    "x86-64-v4": ("zmm", "vpmaddwd"),
    "x86-64-v3+vnni": ("ymm", "vpdpbusd"),
    "x86-64-v4+vnni": ("zmm", "vpdpbusd"),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for name, row in ROWS.items():
        write_row(folder / name, **row)
    return folder


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize("name", ROWS)
def test_matches_onnx_runtime(ferrule, cases, name, target):
    process = ferrule("test", cases / name, f"--target={target}")
    assert process.stdout.endswith("1 passed, 0 failed\n"), process.stderr


@pytest.mark.parametrize("name", ROWS)
def test_fuses_into_these_kernels(ferrule, cases, name):
    plan = inspect(ferrule, cases / name / "model.onnx", "--stage=plan", "--target=x86-64-v3")
    launches = re.findall(r"launch ([a-z_]+)_\d+ (\w+)", plan)
    if ROWS[name]["kernels"] == ["integer"]:
        assert [dtype for kernel, dtype in launches if kernel == "matmul"] == ["i32"]
    else:
        assert [kernel for kernel, _ in launches] == ROWS[name]["kernels"]


@pytest.mark.parametrize("name", ["layer_norm_from_its_steps", "attention_with_bias", "long_mean"])
def test_results_do_not_depend_on_the_threads(ferrule, cases, tmp_path, name):
    inputs = sorted((cases / name).glob(f"input_{len(ROWS[name]['sizes']) - 1}_*.npy"))
    for threads in (1, 3):
        flags = [f"--threads={threads}", f"--output=@{tmp_path}/{threads}.npy"]
        flags += [f"--input=@{path}" for path in inputs]
        assert ferrule("run", cases / name / "model.onnx", *flags).returncode == 0
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "3.npy").read_bytes()


@pytest.mark.parametrize("name", ["matmul_with_epilogue_and_both_tails", "convolution_in_passes"])
def test_bf16_uses_its_instruction_only_when_asked(ferrule, cases, name):
    flags = [cases / name / "model.onnx", "--stage=asm", "--target=x86-64-v4+bf16"]
    assert "vdpbf16ps" not in inspect(ferrule, *flags)
    loops = list(tile_loops(inspect(ferrule, *flags, "--precision=bf16"), "vdpbf16ps"))
    assert loops
    assert not any(re.search(r"%zmm\d+, .*\(%rsp", loop) for loop in loops)
    flags = ["--target=x86-64-v4-on-v3", "--precision=bf16", "--atol=0.01"]
    assert ferrule("test", cases / name, *flags).stdout.endswith("1 passed, 0 failed\n")


def test_results_too_large_for_the_caches_are_streamed(ferrule, tmp_path):
    """An odd length leaves most rows unaligned, and those take plain stores."""
    save(
        parse_model("main (float[4000,1] a, float[3333] b) => (y) { y = Add (a, b) }"),
        tmp_path / "m.onnx",
    )
    assert "movnt" in inspect(ferrule, tmp_path / "m.onnx", "--stage=asm", "--target=x86-64-v3")
    a, b = np.arange(4000, dtype="f")[:, None] * 4096, np.arange(3333, dtype="f")
    for name, array in {"a": a, "b": b, "y": a + b}.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = [f"--input=@{tmp_path}/a.npy", f"--input=@{tmp_path}/b.npy", "--atol=0", "--rtol=0"]
    flags.append(f"--expected_output=@{tmp_path}/y.npy")
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0


def test_the_same_model_gives_the_same_module(ferrule, cases, tmp_path):
    model = cases / "convolutions_stay_channels_last" / "model.onnx"
    for name in "ab":
        assert ferrule("compile", model, "-o", tmp_path / name).returncode == 0
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("steps", "op"),
    [
        ("d = Div (x, root) e = Erf (d) g = Add (one, e) h = Mul (g, half) y = Mul (x, h)", "gelu"),
        ("h = Mul (half, x) d = Mul (x, k) e = Erf (d) g = Add (e, one) y = Mul (g, h)", "gelu"),
        ("h = Mul (half, x) d = Mul (x, half) e = Erf (d) g = Add (e, one) y = Mul (g, h)", "erf"),
        ("d = Div (x, root) e = Erf (d) g = Add (one, e) y = Mul (x, g)", "erf"),
        (
            """cube = Pow (x, three) c = Mul (cube, a) s = Add (x, c) u = Mul (s, b) t = Tanh (u)
            g = Add (t, one) h = Mul (x, half) y = Mul (h, g)""",
            "gelu_tanh",
        ),
    ],
)
def test_gelu_is_recognised_but_not_its_near_misses(ferrule, tmp_path, steps, op):
    numbers = {"root": 2**0.5, "k": 0.5**0.5, "one": 1, "half": 0.5, "three": 3, "a": 0.044715}
    numbers["b"] = (2 / np.pi) ** 0.5
    constants = ", ".join(f"float {name} = {{{value}}}" for name, value in numbers.items())
    save(parse_model(f"main (float[9] x) => (y) <{constants}> {{ {steps} }}"), tmp_path / "m.onnx")
    graph = inspect(ferrule, tmp_path / "m.onnx", "--stage=functions")
    assert re.findall(r"= (gelu|gelu_tanh|erf|tanh) ", graph) == [op]


def test_batch_norm_leaves_one_addition(ferrule, cases):
    model = cases / "convolutions_stay_channels_last" / "model.onnx"
    kernel = (
        inspect(ferrule, model, "--stage=kernels").split("kernel matmul")[1].split("kernel ")[0]
    )
    assert " = add " in kernel
    assert " = mul " not in kernel


def test_tied_weights_are_stored_once(ferrule, tmp_path):
    body = "e = Gather (table, ids)  t = Transpose (table)  y = MatMul (e, t)"
    model = parse_model(f"main (int64[3] ids) => (y) {{ {body} }}")
    table = np.random.default_rng(0).standard_normal((1000, 64), "f")
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    save(model, tmp_path / "m.onnx")
    assert (
        json.loads(inspect(ferrule, tmp_path / "m.onnx", "--json"))["weight_bytes"]
        < 1.1 * table.nbytes
    )
    np.save(tmp_path / "y.npy", table[[999, 0, 25]].astype("d").dot(table.T).astype("f"))
    flags = ["--input=3xi64=999 0 25", f"--expected_output=@{tmp_path}/y.npy"]
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0


def tile_loops(assembly, multiply):
    """The loops of one block that multiply at least eight times, and are no other arithmetic."""
    for block in re.split(r"\n(?=\.LBB\d+_\d+:)", assembly):
        label = block.partition(":")[0]
        loop, is_loop, _ = block.partition(f"\t{label}\n")
        if (
            is_loop
            and loop.count(multiply) >= 8
            and not re.search("v(div|max|sub|mul|fnmadd...)ps", loop)
        ):
            yield loop


@pytest.mark.parametrize("target", MULTIPLIES)
@pytest.mark.parametrize(
    "name",
    [
        "matmul_with_epilogue_and_both_tails",
        "matmul_in_passes_over_a_long_depth",
        "convolutions_stay_channels_last",
        "attention_with_bias",
        "integer_convolution",
    ],
)
def test_tiles_stay_in_registers_of_full_width(ferrule, cases, name, target):
    assembly = inspect(ferrule, cases / name / "model.onnx", "--stage=asm", f"--target={target}")
    register, integer_multiply = MULTIPLIES[target]
    multiply = integer_multiply if name.startswith("integer") else "vfmadd231ps"
    loops = list(tile_loops(assembly, multiply))
    assert loops
    for loop in loops:
        assert all(f"%{register}" in line for line in loop.splitlines() if multiply in line)
        assert not re.search(r"^\tv\w+\t%[xyz]mm\d+, .*\(", loop, re.M)
        assert not re.search(r"\(%rsp\).*%[xyz]mm", loop)


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_kernels_call_nothing_and_keep_small_frames(ferrule, cases, target):
    for name in ROWS:
        assembly = inspect(
            ferrule, cases / name / "model.onnx", "--stage=asm", f"--target={target}"
        )
        assert "call" not in assembly.partition("\nfunction_0:")[0], name
        assert not re.search(r"callq\t[^*]", assembly), name  # the host's go through its table
        frames = re.findall(r"subq\t\$(\d+), %rsp", assembly)
        assert max(map(int, frames), default=0) <= 4096, name
