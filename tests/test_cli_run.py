"""The run command: every way to give a tensor, to get a result, and to compare one."""

import numpy as np
import pytest
from cli_models import WEIGHT, dense_model, identity_model, write
from onnx import TensorProto, helper

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
BIAS = np.array([0.5, -1, 0, 2], np.float32)
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


@pytest.fixture
def run(ferrule, tmp_path):
    """Runs a model in a temporary folder, and checks the exit status."""

    def run_model(model, *flags, status=0):
        write(tmp_path / "model.onnx", model)
        process = ferrule("run", "model.onnx", *flags, cwd=tmp_path)
        assert process.returncode == status, process.stderr
        return process

    return run_model


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    "inputs",
    [
        ["--input=2x3xf32=[1 2 3][4,5,6]", "--input", "4xf32=0.5 -1 0 2"],
        ["--input=@both.npy", "--input=+both.npy"],
        ["--input=*both.npy"],
        ["--input=2x3xf32=@both.bin", "--input=4xf32=+both.bin"],
        ["--flagfile=flags.txt"],
    ],
)
def test_inputs_in_every_form(run, tmp_path, inputs, device):
    with (tmp_path / "both.npy").open("wb") as file:
        np.save(file, X)
        np.save(file, BIAS)
    (tmp_path / "both.bin").write_bytes(X.tobytes() + BIAS.tobytes())
    lines = ["# x", "--input=2x3xf32=1 2 3 4 5 6\r", "", "// bias", " --input=4xf32=.5 -1 0 2"]
    (tmp_path / "flags.txt").write_text("\n".join(lines))
    process = run(dense_model(), *inputs, f"--device={device}", "--output=@y.npy", "--output=")
    assert process.stdout == ""
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), X @ WEIGHT + BIAS)


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_npy_files_go_both_ways(run, tmp_path, dtype):
    array = np.arange(-12, 12).reshape(2, 3, 4).astype(dtype)
    model = identity_model(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
    np.save(tmp_path / "plain.npy", array)
    np.save(tmp_path / "odd.npy", np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))))
    run(model, "--input=@odd.npy", "--output=@y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), array, strict=True)
    run(model, "--input=@plain.npy", "--expected_output=@y.npy")


@pytest.mark.parametrize(
    ("element", "shape", "given", "printed"),
    [
        (TensorProto.FLOAT, [2, 2], "2x2xf32=0.1 -inf nan 100", "2x2xf32=[0.1 -inf][nan 100]"),
        (TensorProto.FLOAT, [3], "3xf32=1.0000001", "3xf32=1.0000001 1.0000001 1.0000001"),
        (TensorProto.FLOAT, [2, 1, 2], "2x1x2xf32", "2x1x2xf32=[[0 0]][[0 0]]"),
        (TensorProto.FLOAT, ["n"], "0xf32", "0xf32="),
        (TensorProto.BFLOAT16, [], "bf16=1.5", "bf16=1.5"),
        (TensorProto.INT32, [], "-7", "i32=-7"),
        (TensorProto.UINT8, [2], "2xi8=-1 200", "2xu8=255 200"),
        (TensorProto.INT8, [1], "1xui8=200", "1xi8=-56"),
        (TensorProto.UINT64, [], f"ui64={2**64 - 1}", f"u64={2**64 - 1}"),
        (TensorProto.BOOL, [2], "2xi1=1 0", "2xbool=1 0"),
    ],
)
def test_results_print_as_they_are_given(run, element, shape, given, printed):
    model = identity_model(element, shape)
    assert run(model, f"--input={given}").stdout == f"result[0]: y\n{printed}\n"
    run(model, f"--input={given}", f"--expected_output={printed}", "--atol=0", "--rtol=0")


def test_a_long_result_is_cut(run):
    process = run(identity_model(TensorProto.INT8, [2000]), "--input=2000xi8=1")
    assert process.stdout.endswith("=" + "1 " * 1024 + "...\n")


def test_outputs_append_and_write_raw_bytes(run, tmp_path):
    inputs = ["--input=2x3xf32=1 2 3 4 5 6", "--input=4xf32=1"]
    run(dense_model(), *inputs, "--output=@both.npy", "--output=+both.npy")
    with (tmp_path / "both.npy").open("rb") as file:
        np.testing.assert_array_equal(np.load(file), X @ WEIGHT + 1)
        np.testing.assert_array_equal(np.load(file), X @ WEIGHT)
    process = run(dense_model(), *inputs, "--output=-", "--output=@product.bin")
    assert process.stdout.startswith("result[0]: total\n2x4xf32=[")
    assert (tmp_path / "product.bin").read_bytes() == (X @ WEIGHT).tobytes()


@pytest.mark.parametrize(
    ("element", "got", "wanted", "flags", "status"),
    [
        (TensorProto.FLOAT, "f32=0.00009", "f32=0", [], 0),
        (TensorProto.FLOAT, "f32=0.00011", "f32=0", [], 1),
        (TensorProto.FLOAT, "f32=1000.009", "f32=1000", [], 0),
        (TensorProto.FLOAT, "f32=1000.011", "f32=1000", [], 1),
        (TensorProto.FLOAT, "f32=1.4", "f32=1", ["--atol=0.5"], 0),
        (TensorProto.FLOAT, "f32=140", "f32=100", ["--rtol=0.5"], 0),
        (TensorProto.FLOAT, "f32=nan", "f32=0", ["--atol=1e30"], 1),
        (TensorProto.FLOAT, "f32=1e38", "f32=inf", [], 1),
        (TensorProto.FLOAT, "f32=1", "(ignored)", [], 0),
        (TensorProto.FLOAT, "f32=1", "1xf32=1", [], 1),
        (TensorProto.FLOAT, "f32=1", "f64=1", [], 1),
        (TensorProto.FLOAT16, "f16=1001", "f16=1000", [], 0),
        (TensorProto.FLOAT16, "f16=1002", "f16=1000", [], 1),
        (TensorProto.BFLOAT16, "bf16=1.0078125", "bf16=1", [], 0),
        (TensorProto.BFLOAT16, "bf16=1.015625", "bf16=1", [], 1),
        (TensorProto.INT64, f"i64={2**60 + 1}", f"i64={2**60}", ["--atol=5"], 1),
    ],
)
def test_tolerances(run, element, got, wanted, flags, status):
    model = identity_model(element, [])
    process = run(model, f"--input={got}", f"--expected_output={wanted}", *flags, status=status)
    assert ("all results match" in process.stdout) == (status == 0)


def test_a_mismatch_shows_the_worst_element(run):
    model = identity_model(TensorProto.FLOAT, [2, 2])
    flags = ["--input=2x2xf32=1 2 3 4", "--expected_output=2x2xf32=1.5 2 9 4"]
    errors = run(model, *flags, status=1).stderr
    assert "result 0 (y) differs in 2 of 4 elements" in errors
    assert "worst at [1,0]: got 3, expected 9" in errors
