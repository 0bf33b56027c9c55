"""MLIR text in the Torch dialect: small models against PyTorch, the ways a file may be saved,
and what is said about bad files. The *_generic.mlir files are as iree-opt prints their namesakes.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from onnx_cases import DEVICES

MODELS = Path(__file__).parent / "mlir"
T = "!torch.vtensor<[2],f32>"


def floats(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def run(ferrule, folder, model, inputs, expected, *flags):
    words = []
    for flag, values in (("input", inputs), ("expected_output", expected)):
        for number, value in enumerate(values):
            np.save(folder / f"{flag}{number}.npy", np.asarray(value))
            words.append(f"--{flag}=@{folder}/{flag}{number}.npy")
    process = ferrule("run", model, *words, *flags)
    assert process.returncode == 0, process.stderr
    return process


def function_of(body):
    return f"func.func @main(%x: {T}) -> {T} {{\n{body}\n  return %y : {T}\n}}\n"


# ---- Models


def safe_softmax():
    x, mask = floats(1, 3, 4), torch.zeros(1, 3, 3)
    mask[0, 1] = -torch.inf
    return [x, mask], [torch.ops.aten._safe_softmax(x @ x.mT + mask, -1) @ x]


def positions():
    mask = torch.tensor([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0]])
    return [mask], [mask.cumsum(1) * mask]


def strided():
    x = floats(3, 4)
    return [x], [x.t().as_strided((3, 2), (3, 1), 2)]


def quantised():
    x = torch.tensor([-100, -0.375, 0.125, 0.3, 7, 100])
    integers = (torch.round(x / 0.25) + 100).clamp(0, 255)
    return [x], [integers.to(torch.uint8), (integers - 100) * 0.25]


def wrong_type():
    row, x = floats(1, 3) + 1, floats(4, 3)
    return [row, x], [torch.cat([row.expand(4, 3), x])]


def control():
    start = x = torch.tensor([0.5, 0.25, 1])
    steps = 0
    while x.sum() < 20:
        x, steps = x + 1 if steps % 2 else x * 2, steps + 1
    return [start], [x, steps]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", [safe_softmax, positions, strided, quantised, wrong_type, control])
def test_model(ferrule, tmp_path, case, device):
    process = run(ferrule, tmp_path, MODELS / f"{case.__name__}.mlir", *case(), "--device", device)
    if case is wrong_type:
        assert "wrong_type.mlir:4:11: warning: the result of Expand is declared" in process.stderr
    else:
        assert process.stderr == ""


@pytest.mark.parametrize("condition", [False, True])
def test_onnx_branches_and_opsets(ferrule, tmp_path, condition):
    x = floats(1, 2, 2)
    y = x.flatten().softmax(0).view_as(x) if condition else x + torch.tensor([1, -2])
    run(ferrule, tmp_path, MODELS / "onnx_branch.mlir", [condition, x], [y])


def test_an_onnx_loop_may_count_in_a_vector(ferrule, tmp_path):
    count, flag, rows = (f"!torch.vtensor<{t}>" for t in ("[1],si64", "[1],i1", "[?,1],si64"))
    (tmp_path / "loop.mlir").write_text(f"""
      func.func @main(%n: {count}, %go: {flag}) -> {rows}
          attributes {{torch.onnx_meta.opset_version = 17 : si64}} {{
        %y = torch.operator "onnx.Loop"(%n, %go) : ({count}, {flag}) -> {rows} {{
        ^bb0(%i: {count}, %on: {flag}):
          torch.operator_terminator %on, %i : {flag}, {count}
        }}
        return %y : {rows}
      }}""")
    run(ferrule, tmp_path, tmp_path / "loop.mlir", [[3], [True]], [[[0], [1], [2]]])


def test_shapes_are_inferred(ferrule):
    assert "result0: f32[3,2]" in ferrule("inspect", MODELS / "strided.mlir").stdout


def test_functions_and_tied_sizes(ferrule, tmp_path):
    model, long, short = MODELS / "functions.mlir", floats(6), floats(3)
    run(ferrule, tmp_path, model, [short], [short + 200], "--function=shifted")
    expected = torch.cat([long, short]) + 200  # outside the declared range of sizes
    run(ferrule, tmp_path, model, [long, short], [expected], "--function=joined")
    process = ferrule("run", model, "--function=joined", "--input=5xf32", "--input=3xf32")
    assert process.returncode == 2
    assert "axis 0 is 5 long, but other inputs make it 6" in process.stderr


def test_pins_reach_the_functions_that_they_name(ferrule):
    model = MODELS / "functions.mlir"
    shown = ferrule("inspect", model, "--size=n=4", "--shape=x=7").stdout
    assert "result0: f32[12]" in shown and "result0: f32[7]" in shown
    process = ferrule("check", model, "--size=batch=4")
    assert process.returncode == 2 and "a dynamic size called 'batch'" in process.stderr


# ---- Spellings


def imported(ferrule, text):
    """The graph's operations, without the places that they came from."""
    process = ferrule("inspect", "-", "--stage=import", input=text.encode(), text=False)
    assert process.returncode == 0, process.stderr
    return [line for line in process.stdout.splitlines() if not line.startswith(b"source ")]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", ' // a comment with { and "\n'),
        lambda text: "// RUN: iree-opt %s\n// -----\n" + text + "// -----\n",
        lambda text: text.replace("module {\n", "").replace("\n}\n#loc", "\n#loc"),
        lambda text: text.replace(" : ", "\n: ").rstrip(),
    ],
    ids=["crlf", "byte-order mark", "comments", "separators", "no module", "broken lines"],
)
def test_ways_of_saving_read_alike(ferrule, save):
    text = (MODELS / "onnx_branch.mlir").read_text()
    assert save(text) != text
    assert imported(ferrule, save(text)) == imported(ferrule, text)


def test_generic_forms(ferrule, tmp_path):
    run(ferrule, tmp_path, MODELS / "control_generic.mlir", *control())
    long, short = floats(4), floats(2)
    expected = torch.cat([long, short]) + 200
    model = MODELS / "functions_generic.mlir"
    run(ferrule, tmp_path, model, [long, short], [expected], "--function=joined", "--size=n=2")


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("dense<[[1, -2], [3, 4]]> : tensor<2x2xsi16>", np.int16([[1, -2], [3, 4]])),
        ("dense<2.5> : tensor<3xf16>", np.float16([2.5] * 3)),
        ("dense<[0xFF800000, 1.0e-1]> : tensor<2xf32>", np.float32([-np.inf, 0.1])),
        ("dense<18446744073709551615> : tensor<ui64>", np.uint64(2**64 - 1)),
        ("dense<> : tensor<0x4xf32>", np.zeros((0, 4), np.float32)),
        ('dense<"0x0100fFFf"> : tensor<2xi16>', np.int16([1, -1])),
        ('dense<"0x0000C03F"> : tensor<2x2xf32>', np.full((2, 2), 1.5, np.float32)),
        ("dense<[true, false]> : tensor<2xi1>", np.bool_([1, 0])),
        ('dense<"0x0501"> : tensor<9xi1>', np.bool_([1, 0, 1, 0, 0, 0, 0, 0, 1])),
        ('dense<"0x010001"> : tensor<3xi1>', np.bool_([1, 0, 1])),
        ('dense<"0xFF"> : tensor<20xi1>', np.ones(20, np.bool_)),
        (
            f'dense<"0x{np.arange(1000, dtype=np.int32).tobytes().hex()}"> : tensor<1000xi32>',
            np.arange(1000, dtype=np.int32),
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_constants(ferrule, tmp_path, literal, expected):
    kind = literal.rpartition(" : ")[2]
    (tmp_path / "m.mlir").write_text(
        f"util.global private @g = {literal}\n"
        f"util.func public @main() -> {kind} {{\n"
        f"  %g = util.global.load immutable @g : {kind}\n  util.return %g : {kind}\n}}"
    )
    flags = ["--device=reference", "--atol=0", "--rtol=0"]
    run(ferrule, tmp_path, tmp_path / "m.mlir", [], [expected], *flags)


# ---- Problems


def literal(value):
    return function_of(f"  %y = torch.vtensor.literal({value}) : {T}")


def global_of(definition):
    load = "%g = util.global.load @g : tensor<2xf32>"
    cast = f"%y = torch_c.from_builtin_tensor %g : tensor<2xf32> -> {T}"
    return f"util.global {definition} : tensor<2xf32>\n" + function_of(f"{load}\n{cast}")


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (function_of(f"  %y = torch.aten.relu %z : {T} -> {T}"), 2, ":2:24: error: the value %z"),
        (function_of(f"  %y = torch.aten.relu %x : {T} -> 7"), 2, "expected a type, but found '7'"),
        (function_of(f"  %x = torch.aten.relu %x : {T} -> {T}"), 2, "%x is defined twice"),
        (function_of(f"  %y = call @main(%x) : ({T}) -> {T}"), 3, "@main calls itself"),
        (function_of(f"  %y = call @gone(%x) : ({T}) -> {T}"), 2, "@gone is not defined"),
        (f"func.func @main(%x: {T}) -> {T} {{\n}}", 2, "declares 1 results, but returns 0"),
        (f"func.func private @main(%x: {T})", 2, "no public function"),
        ("func.func @main(%x: tensor<2xf80>) { return }", 3, "the type f80"),
        ("module {" * 500, 2, "nested more than"),
        (literal("dense_resource<__elided__> : tensor<2xf32>"), 2, "weights were elided"),
        (literal("dense_resource<weight> : tensor<2xf32>"), 2, "weights were elided"),
        (literal("dense<[1.0, 2.0, 3.0]> : tensor<2xf32>"), 2, "must have 2 items"),
        (literal('dense<"0x000000"> : tensor<2xf32>'), 2, "3 bytes of data do not fit"),
        (literal('dense<"0x0000000G"> : tensor<2xf32>'), 2, "no hex digit"),
        (global_of('@g = #stream.parameter.named<"model"::w>'), 2, "must be a string"),
        (global_of("@g"), 3, "without an initial value"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files(ferrule, text, status, words):
    process = ferrule("check", "-", input=text)
    assert (process.returncode, process.stdout) == (status, ""), process.stderr
    assert words in process.stderr and process.stderr.count("error:") == 1


def test_bytecode_names_the_way_out(ferrule):
    process = ferrule("check", "-", input=b"ML\xefR\x0dMLIR22\0", text=False)
    assert process.returncode == 3 and b"iree-opt" in process.stderr


def test_one_run_lists_every_problem(ferrule):
    body = f"""  %a = torch.operator "torch.acme.first"(%x) : ({T}) -> {T} loc("encoder.layer0")
      %dim = torch.constant.int 5
      %b = torch.aten.squeeze.dim %a, %dim : {T}, !torch.int -> {T}
      %c:2 = acme.second %b over [1, 2]
          with {{ %b }} : {T}
      %y = torch.operator "torch.acme.first"(%c#1) : ({T}) -> {T}"""
    errors = ferrule("check", "-", input=function_of(body)).stderr
    assert ":2:8: error: acme.first is not supported (2 uses" in errors
    assert "in encoder.layer0" in errors
    assert ":4:12: error: aten.squeeze.dim: " in errors
    assert ":5:14: error: acme.second is not supported" in errors
    assert errors.count("error:") == 3


# ---- iree-compile's flags

CPU = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu"


@pytest.mark.parametrize(
    ("flags", "target"),
    [
        (f"{CPU} --iree-llvmcpu-target-cpu=znver4", "x86-64-v4"),
        ("--iree-hal-target-backends llvm-cpu -iree-llvmcpu-target-cpu=haswell", "x86-64-v3"),
        ("--iree-hal-target-device=local[0] --iree-llvmcpu-target-cpu-features=+avx2", "x86-64-v3"),
        ("--iree-hal-target-backends=rocm --target=x86-64-v4", "x86-64-v4"),
        ("--iree-hal-target-device=hip --iree-rocm-target=gfx1100", "gfx1100"),
        ("--iree-hal-target-backends=cuda --iree-cuda-target=sm_90", "sm_90"),
    ],
)
def test_iree_flags_pick_the_target(ferrule, tmp_path, flags, target):
    tuning = ["--iree-opt-level=O3", "--iree-codegen-tuning-spec-path=missing.mlir"]
    module = tmp_path / "m.vmfb"
    process = ferrule("compile", MODELS / "positions.mlir", *flags.split(), *tuning, "-o", module)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("\n") == 1 and "note: ignoring" in process.stderr
    assert ferrule("inspect", module).stdout.split()[:2] == ["target", target]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--iree-hal-target-backends=rocm --iree-hip-target=gfx600", "gfx600"),
        ("--iree-hal-target-device=vulkan", "vulkan"),
        (f"{CPU} --iree-llvmcpu-target-triple=riscv64-linux-gnu", "riscv64"),
        (f"{CPU} --iree-llvmcpu-target-cpu=nehalem", "nehalem"),
    ],
)
def test_iree_targets_that_do_not_exist(ferrule, tmp_path, flags, words):
    process = ferrule("compile", MODELS / "positions.mlir", *flags.split(), "-o", tmp_path / "m")
    assert process.returncode == 3 and words in process.stderr
    assert not list(tmp_path.iterdir())


def test_a_float_made_a_tensor_does_not_widen_integers_to_f64(ferrule, tmp_path):
    number, integers = "!torch.vtensor<[],f32>", "!torch.vtensor<[2],si64>"
    (tmp_path / "model.mlir").write_text(f"""func.func @main(%x: {integers}) -> {T} {{
  %half = torch.constant.float 0.5
  %t = torch.prim.NumToTensor.Scalar %half : !torch.float -> {number}
  %y = torch.aten.mul.Tensor %t, %x : {number}, {integers} -> {T}
  return %y : {T}
}}""")
    x = torch.tensor([3, -1])
    assert run(ferrule, tmp_path, tmp_path / "model.mlir", [x], [0.5 * x]).stderr == ""
