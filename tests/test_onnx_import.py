"""What the ONNX importer says about files, models and pins that are wrong."""

import os
import re
import textwrap

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_cases import parse_model, run_cases

from conformance.onnx_folders import write_case

ADD = "main (float[batch,3] a, float[batch,?] b) => (y) { y = Add (a, b) }"


@pytest.fixture
def check(ferrule, tmp_path):
    """Runs `ferrule check` on a model or its text. Returns the status and the messages."""

    def run(model, *flags, opset=21):
        model = parse_model(model, opset) if isinstance(model, str) else model
        data = model if isinstance(model, bytes) else model.SerializeToString()
        (tmp_path / "m.onnx").write_bytes(data)
        process = ferrule("check", "m.onnx", *flags, cwd=tmp_path)
        return process.returncode, process.stderr

    return run


def test_one_run_lists_each_kind_of_problem_once(check):
    model = parse_model("""main (float[n,4] x, float[5] v) => (a, b, c, d, e) {
        a = Frobnicate (x)
        skipped = Relu (a)
        b = Frobnicate (skipped)
        c = com.example.Twirl (skipped, v)
        d = Add (x, v)
        e = Softmax <temperature=2.0> (x)
    }""")
    scopes = "['', 'decoder', 'decoder.block.0', 'frobnicate']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    model.graph.node[4].name = "/head/proj/Add"
    expected = """\
        m.onnx: node 0: error: Frobnicate is not supported (2 uses; also node 2)
          on (f32[n,4]) in decoder.block.0
          hint: docs/operators.md lists the operators, and shows how to add one
        m.onnx: node 3: error: com.example.Twirl is not supported
          on (?, f32[5])
          hint: export the model with standard ONNX operators only
        m.onnx: node 4 '/head/proj/Add': error: Add: sizes 4 and 5 do not broadcast
          on (f32[n,4], f32[5]) in head.proj
        m.onnx: node 5: error: Softmax: the attribute 'temperature' is not supported
          on (f32[n,4])
        """
    assert check(model) == (2, textwrap.dedent(expected))


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("y = Softmax <axis=2> (x)", 2, "Softmax: axis 2 is out of range for rank 2"),
        ("y = Concat (x, x)", 2, "Concat: its attribute 'axis' is missing"),
        ("y = Add (x)", 2, "Add: its input 'B' is missing"),
        ("y = Relu (x, x)", 2, "Relu: it has 2 inputs, but takes at most 1"),
        ("z, y = Relu (x)", 2, "Relu: it has no output number 1"),
        ('y = Softmax <axis="last"> (x)', 2, "'axis' must be of type int, not string"),
        ('y = Gelu <approximate="fast"> (x)', 3, "approximate 'fast' is not supported"),
        ("y = Cast <to=8> (x)", 3, "Cast: the type string is not supported"),
        ("y = Cast <to=999> (x)", 2, "'to' is 999, which is no type"),
        ("y = Swish (x)", 3, "supported from opset 24 on, and the model uses opset 21"),
        ("y = Relu (nowhere)", 2, "the value 'nowhere' is never made"),
        ("z = Relu (y) y = Relu (z)", 2, "is never made, or depends on itself"),
        ('y = Einsum <equation="ijk->i"> (x)', 2, "'ijk' does not fit rank 2"),
        ("y = MaxPool <kernel_shape=[2]> (x)", 2, "the input has no spatial axis"),
        (
            """c = Oops (x) y = If (c) <then_branch = a () => (u) { u = Hidden (x) },
                                        else_branch = b () => (v) { v = Relu (x) }>""",
            3,
            "node 1: then_branch: node 0: error: Hidden is not supported",
        ),
    ],
)
def test_a_wrong_node_is_named(check, body, status, message):
    found_status, errors = check(f"main (float[2,3] x) => (y) {{ {body} }}")
    assert message in errors
    assert found_status == status


def test_a_function_that_calls_itself_is_refused(check):
    status, errors = check("""main (float[2] x) => (y) { y = local.Again (x) }
        <domain: "local", opset_import: ["local" : 1]>
        Again (x) => (y) { t = local.Again (x) y = local.Again (t) }""")
    assert (status, errors.count("error")) == (3, 1)
    assert "functions call themselves" in errors


def test_a_declared_type_that_contradicts_inference_is_a_warning(check):
    status, errors = check("main (float[n,3] x) => (float[n,4] y) { y = Relu (x) }")
    assert status == 0
    assert errors == "m.onnx: warning: output 'y' is declared as f32[n,4], but is f32[n,3]\n"


@pytest.mark.parametrize(
    ("data", "status", "message"),
    [
        (b"", 2, "the file is empty"),
        (b"just some words\n", 2, "this is not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", 2, "Git LFS pointer"),
        (b"PK\3\4" + bytes(40), 2, "zip archive is cut short"),
        (b"// saved\nmodule {\n  func.func @main() {\n", 2, "expected an op, but the file ends"),
        (b"ML\xefR\x0d", 3, "MLIR bytecode"),
        (parse_model(ADD).SerializeToString()[:30], 2, "cut short or damaged"),
    ],
)
def test_a_file_that_is_no_onnx_model_gets_one_message(check, data, status, message):
    found_status, errors = check(data)
    assert message in errors
    assert (found_status, errors.count("error:")) == (status, 1)


# ---- Pins


@pytest.mark.parametrize(
    ("flags", "signature"),
    [
        ([], "%a: f32[batch,3], %b: f32[batch,b_1]"),
        (["--size=batch=2"], "%a: f32[2,3], %b: f32[2,b_1]"),
        (["--size=b_1=1"], "%a: f32[batch,3], %b: f32[batch,1]"),
        (["--shape=b=5x3"], "%a: f32[5,3], %b: f32[5,3]"),
    ],
)
def test_sizes_of_one_name_are_pinned_together(ferrule, tmp_path, flags, signature):
    onnx.save(parse_model(ADD), tmp_path / "m.onnx")
    assert signature in ferrule("inspect", "--stage=import", tmp_path / "m.onnx", *flags).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--size=length=2"],
            "no dynamic size called 'length'\n  hint: its dynamic sizes are batch",
        ),
        (["--shape=c=2x3"], "no input called 'c'\n  hint: its inputs are a, b"),
        (["--shape=a=2x4"], "axis 1 of input 'a' has the static size 3, but is pinned to 4"),
        (["--shape=a=2"], "input 'a' has rank 2, but is pinned to a shape of rank 1"),
        (["--shape=a=2x3", "--size=batch=4"], "'batch' is pinned to both 4 and 2"),
    ],
)
def test_a_pin_must_fit_the_model(check, flags, message):
    status, errors = check(ADD, *flags)
    assert message in errors
    assert status == 2


def test_an_input_without_a_rank_needs_a_pin(check):
    model = "main (float[] x) => (y) { y = Relu (x) }"
    status, errors = check(model)
    assert status == 3
    assert "--shape=x=" in errors
    assert check(model, "--shape=x=2x3") == (0, "")


# ---- Weights


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_weights_may_be_typed_lists(ferrule, tmp_path, dtype):
    values = np.array([[0, 1, -3], [100, -128, 7]]).astype(dtype)
    element_type = helper.np_dtype_to_tensor_dtype(values.dtype)
    model = parse_model("main () => (y) { y = Identity (w) }")
    model.graph.initializer.append(helper.make_tensor("w", element_type, [2, 3], values.ravel()))
    assert not model.graph.initializer[0].raw_data
    write_case(tmp_path / "case", model, [([], [values])])
    assert run_cases(ferrule, "reference", [tmp_path / "case"]) == (set(), "")


WEIGHTS = np.arange(4, dtype=np.float32)


def with_external_data(location, **keys):
    model = parse_model("main () => (y) { y = Neg (w) }")
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **keys}.items():
        tensor.external_data.add(key=key, value=value)
    model.graph.initializer.append(tensor)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("location", "keys", "message"),
    [
        ("../private.bin", {}, "outside the model's folder"),
        ("{root}/private.bin", {}, "outside the model's folder"),
        ("link.bin", {}, "outside the model's folder"),
        ("./folder/../../model/own.bin", {}, "outside the model's folder"),
        ("up/private.bin", {}, "outside the model's folder"),
        ("up/model.bin", {}, "outside the model's folder"),
        ("", {}, "outside the model's folder"),
        ("missing.bin", {}, "No such file"),
        ("pipe", {}, "it is not a file"),
        ("own.bin", {"offset": "4"}, "is that file cut short?"),
        ("own.bin", {"offset": "-4"}, "not a number"),
        ("own.bin", {"length": "8"}, "has 8 bytes of data, but its type needs 16"),
    ],
)
def test_bad_external_data_is_refused(ferrule, tmp_path, location, keys, message):
    folder = tmp_path / "model"
    folder.mkdir()
    WEIGHTS.tofile(tmp_path / "private.bin")
    WEIGHTS.tofile(folder / "own.bin")
    (folder / "link.bin").symlink_to(tmp_path / "private.bin")
    (folder / "up").symlink_to("..")
    WEIGHTS.tofile(tmp_path / "model.bin")  # its path starts as the folder's does
    os.mkfifo(folder / "pipe")
    (folder / "m.onnx").write_bytes(with_external_data(location.format(root=tmp_path), **keys))
    process = ferrule("check", folder / "m.onnx")
    assert message in process.stderr
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


def test_external_data_loads_through_the_links_of_a_hub_cache(ferrule, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "1f").write_bytes(with_external_data("m.data"))
    WEIGHTS.tofile(blobs / "2e")
    (snapshot / "m.onnx").symlink_to("../../blobs/1f")
    (snapshot / "m.data").symlink_to("../../blobs/2e")
    expected = "--expected_output=4xf32=0 -1 -2 -3"
    process = ferrule("run", "--device=reference", snapshot / "m.onnx", expected)
    assert process.returncode == 0, process.stderr
    (blobs / "2e").rename(tmp_path / "private.bin")
    (blobs / "2e").symlink_to("../private.bin")
    assert "outside the model's folder" in ferrule("check", snapshot / "m.onnx").stderr


def test_every_input_and_attribute_at_every_opset_is_known(check):
    names = sorted({s.name for s in onnx.defs.get_all_schemas() if not s.domain})
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        schemas = [
            onnx.defs.get_schema(name, opset) for name in names if onnx.defs.has(name, opset)
        ]
        # Arguments are bound, but nothing is built, on an operand that could not be made.
        model = parse_model("main () => (x) { x = Unknown () }", opset)
        for schema in schemas:
            attributes = {key: 1 for key in schema.attributes if "string" not in key}
            inputs = ["x"] * len(schema.inputs)
            model.graph.node.append(helper.make_node(schema.name, inputs, ["y"], **attributes))
        _, errors = check(model)
        assert "Unknown is not supported" in errors and "are not shown" not in errors
        unknown = r".*(?:from opset \d+ on, and|attribute '\w+' is not|but takes at most).*"
        assert not re.findall(unknown, errors), opset
