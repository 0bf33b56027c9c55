"""Past each limit of docs/limits.md a file is refused at once, and below it none is."""

import io
import json
import re
import resource
import zipfile
from pathlib import Path

import pytest
from cli_models import model_of, value
from onnx import helper
from onnx_cases import parse_model

ARCHIVE = Path(__file__).parent / "old_archives" / "pytorch_2.8.0" / "model.pt2"
EXPANDS = "expands to far more than its size accounts for"
DEEP = 100_000
SQUARE = "s = Shape ({x}) t = Mul (s, s) {y} = Tile ({x}, t)"
THIRD = "t = Slice ({x}, zero, end, zero, three) "
ADD_A_THIRD = THIRD + "{y} = Concat <axis = 0> (t, {x})"
THIRD_AND_MORE = THIRD + "u = Concat <axis = 0> (t, t, v0) {y} = Neg (u)"


def onnx_text(text):
    return parse_model(text).SerializeToString()


def field(number, content):
    """A protobuf field, since the onnx package itself refuses to nest deeply."""
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x15")


def onnx_calls(depth, calls):
    """Each function calls the one before it so many times."""
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    text = f"main (float[2] x) => (y) {{ y = local.f{depth} (x) }}"
    text += f" {header} f0 (x) => (y) {{ y = Identity (x) }}"
    for level in range(1, depth + 1):
        text += f" {header} f{level} (x) => (y) {{ {f'y = local.f{level - 1} (x) ' * calls} }}"
    return onnx_text(text)


def onnx_chain(count, op, shape):
    """Each op takes the result of the last, and they come in reverse."""
    nodes = [helper.make_node(op, [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    return model_of(nodes, [value("v0", shape)], [value(f"v{count}", None)]).SerializeToString()


def onnx_sizes(count, step):
    """`step` makes the tensor {y} from {x}, by way of values with names of one letter."""
    steps = " ".join(
        re.sub(r"\b[stu]\b", rf"\g<0>{i}", step).format(x=f"v{i}", y=f"v{i + 1}")
        for i in range(count)
    )
    numbers = f"int64[1] zero = {{0}}, int64[1] three = {{3}}, int64[1] end = {{{2**63 - 1}}}"
    return onnx_text(f"main (float[n,m] v0) => (v{count}) <{numbers}> {{ {steps} }}")


def mlir_function(body, name="main", kind="tensor<2xf32>"):
    return f"func.func private @{name}(%x: {kind}) -> {kind} {{\n{body}\nreturn %x : {kind}\n}}\n"


def mlir_main(body):
    return mlir_function(body).replace("private ", "")


def mlir_calls(depth, calls):
    call = "func.call @f{}(%x) : (tensor<2xf32>) -> tensor<2xf32>\n"
    text = mlir_function("", "f0") + mlir_main(call.format(depth))
    return text + "".join(mlir_function(call.format(i) * calls, f"f{i + 1}") for i in range(depth))


def mlir_aliases(depth):
    """An attribute of 2^depth items, which must never be written out."""
    aliases = "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(depth))
    return f"#a0 = 1\n{aliases}" + mlir_main(
        f"%y = arith.negf %x {{a = #a{depth}}} : tensor<2xf32>"
    )


HUGE_STATE = "util.global mutable @g = dense<1.0> : tensor<4000000000xf32>\n" + mlir_main(
    "%y = util.global.load @g : tensor<4000000000xf32>"
)


def archive(change):
    """A .pt2 archive, compressed, in which `change` has made the text of the program anew."""
    result = io.BytesIO()
    with zipfile.ZipFile(ARCHIVE) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, change(content) if name.endswith("models/model.json") else content)
    return result.getvalue()


def with_rank(text, rank):
    program = json.loads(text)
    for tensor in program["graph_module"]["graph"]["tensor_values"].values():
        tensor["sizes"] = [{"as_int": 1}] * rank
    return json.dumps(program)


def ir(size):
    return f"ferrule ir 1\nfunction main(%x: f32[{size}]) {{\nreturn %x\n}}\n"


def identity(shape):
    return onnx_chain(1, "Identity", shape)


REFUSED = {
    "onnx graphs": (lambda: nested_graphs(2000), 3, "nested more than 64 deep"),
    "onnx calls": (lambda: onnx_calls(200, 1), 3, "nested more than 128 deep"),
    "onnx ops": (lambda: onnx_calls(2, 1100), 3, "more than 1048576 operators"),
    "onnx rank": (lambda: identity([1] * 17), 3, "more than 16 axes"),
    "onnx elements": (lambda: identity([1 << 24, (1 << 24) + 1]), 3, "more than 2^48 elements"),
    "onnx overflow": (lambda: identity([1 << 40] * 4), 3, "more than 2^48 elements"),
    "onnx squared sizes": (lambda: onnx_sizes(60, SQUARE), 3, EXPANDS),
    "onnx long formula": (lambda: onnx_sizes(60, ADD_A_THIRD), 3, "more than 65536 parts"),
    "onnx deep formula": (lambda: onnx_sizes(3000, THIRD_AND_MORE), 3, "grows too large"),
    "mlir regions": (lambda: "module {" * DEEP, 2, "nested more than 128 deep"),
    "mlir types": (lambda: "!a = " + "tensor<" * DEEP, 2, "nested more than 128 deep"),
    "mlir attributes": (lambda: "#a = " + "[" * DEEP, 2, "nested more than 128 deep"),
    "mlir locations": (lambda: "#a = loc(" + "callsite(" * DEEP, 2, "nested more than 128 deep"),
    "mlir unknown form": (lambda: "any.op " + "(" * DEEP, 2, "nested more than 128 deep"),
    "mlir formula": (lambda: "#a = affine_map<(i) -> (" + "i + " * DEEP, 2, "formula is too long"),
    "mlir results": (lambda: "%a:65537 = any.op", 2, "this number of results"),
    "mlir calls": (lambda: mlir_calls(200, 1), 3, "nested more than 128 deep"),
    "mlir ops": (lambda: mlir_calls(60, 2), 3, "more than 2097152 ops"),
    "mlir huge state": (lambda: HUGE_STATE, 3, EXPANDS),
    "mlir rank": (lambda: mlir_main("").replace("2x", "1x" * 17), 3, "more than 16 axes"),
    "mlir size": (lambda: mlir_main("").replace("2x", f"{1 << 64}x"), 2, "does not fit in 64"),
    "pt2 json": (lambda: archive(lambda _: "[" * DEEP), 2, "maximum parsing depth"),
    "pt2 zip bomb": (lambda: archive(lambda _: "[" + "{}," * 10_000_000), 3, EXPANDS),
    "pt2 rank": (lambda: archive(lambda text: with_rank(text, 17)), 3, "more than 16 axes"),
    "ir brackets": (lambda: ir("(" * DEEP), 2, "nested more than 256 deep"),
    "ir formula": (lambda: ir("*".join(f"(a{i} + b{i})" for i in range(60))), 2, "too large"),
    "ir rank": (lambda: ir(",".join("1" * 17)), 2, "at most 16 axes"),
}

ACCEPTED = {
    "onnx calls": lambda: onnx_calls(120, 1),
    "onnx rank": lambda: identity([1] * 16),
    "onnx elements": lambda: identity([1 << 24, 1 << 24]),
    "onnx chain": lambda: onnx_chain(10_000, "Softmax", ["n"]),
    "onnx chain of views": lambda: onnx_chain(10_000, "Transpose", ["n", 3, "m"]),
    "onnx huge constant": lambda: onnx_text(
        "main () => (y) <int64[2] s = {1000000, 1000000}>"
        "{ c = ConstantOfShape (s) e = Exp (c) y = MatMul (e, e) }"
    ),
    "mlir calls": lambda: mlir_calls(120, 1),
    "mlir nesting": lambda: "#a = " + "[" * 120 + "]" * 120 + "\n" + mlir_main(""),
    "mlir doubling aliases": lambda: mlir_aliases(100),
    "ir brackets": lambda: ir("(" * 250 + "n" + ")" * 250),
}


def small_machine():
    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


def check(ferrule, tmp_path, content):
    path = tmp_path / "model"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return ferrule("check", path, preexec_fn=small_machine, timeout=600)


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit(ferrule, tmp_path, name):
    make, status, words = REFUSED[name]
    process = check(ferrule, tmp_path, make())
    assert words in process.stderr
    assert process.returncode == status
    assert process.stderr.startswith(str(tmp_path))
    assert len(process.stderr) < 10_000


@pytest.mark.parametrize("name", ACCEPTED)
def test_within_the_limits(ferrule, tmp_path, name):
    process = check(ferrule, tmp_path, ACCEPTED[name]())
    assert process.returncode == 0, process.stderr
