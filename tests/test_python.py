"""The Python package without PyTorch: compiling, loading, tensors, threads and errors."""

import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from python_models import affine, identity, parsed

import ferrule
import ferrule.backend

X = np.arange(6, dtype=np.float32).reshape(2, 3)
BIAS = np.array([1, -1, 0.5], np.float32)
Y = X * np.float32([2, 3, 4]) + BIAS


@pytest.fixture(scope="module")
def module():
    return ferrule.compile(affine())


def assert_right(results):
    y, top = results
    assert type(y) is np.ndarray
    np.testing.assert_array_equal(y, Y, strict=True)
    np.testing.assert_array_equal(top, Y.max(axis=1), strict=True)


# ---- Compiling and loading


def test_a_path_or_bytes_compile_and_a_saved_module_loads(tmp_path):
    onnx.save(affine(), tmp_path / "model.onnx")
    assert_right(ferrule.compile((tmp_path / "model.onnx").read_bytes())(X, BIAS))
    ferrule.compile(tmp_path / "model.onnx").save(tmp_path / "model.frl")
    assert_right(ferrule.load(tmp_path / "model.frl")(X, BIAS))
    assert_right(ferrule.load((tmp_path / "model.frl").read_bytes())(X, BIAS))
    ferrule.load(str(tmp_path / "model.frl")).save(tmp_path / "again.frl")
    assert (tmp_path / "again.frl").read_bytes() == (tmp_path / "model.frl").read_bytes()


def test_loading_needs_no_compiler_pytorch_or_onnx(module, tmp_path, build_folder):
    module.save(tmp_path / "model.frl")
    script = """if True:
        import sys, ferrule
        print(ferrule.load("model.frl")([[1, 1, 1]], [0, 0, 1])[1])
        assert not {"torch", "onnx", "ferrule._compiler"} & set(sys.modules)
        mapped = open("/proc/self/maps").read()
        assert "libferrule_runtime.so" in mapped and "libferrule.so" not in mapped"""
    environment = {**os.environ, "PYTHONPATH": str(build_folder / "python")}
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.stdout == "[5.]\n" and process.returncode == 0, process.stderr


def test_ports_and_options(module, tmp_path):
    assert module.inputs[0] == ferrule.Port("x", "float32", ("batch", 3))
    assert "y: float32[batch,3], top: float32[batch]" in repr(module)
    assert ferrule.compile(affine(), sizes={"batch": 5}).outputs[1].shape == (5,)
    assert ferrule.compile(affine(), shapes={"x": (7, 3)}).outputs[1].shape == (7,)
    other = ferrule.compile(affine(), target="x86-64-v3", dump=tmp_path / "stages")
    assert other.target == "x86-64-v3"
    assert list((tmp_path / "stages").glob("*import*"))


def test_a_module_for_another_processor_is_saved_but_not_run(tmp_path):
    other = ferrule.compile(affine(), target="aarch64")
    other.save(tmp_path / "arm.frl")
    with pytest.raises(ferrule.UnsupportedError, match="aarch64"):
        ferrule.load(tmp_path / "arm.frl")(X, BIAS)


def test_functions_go_by_name():
    both = ferrule.compile(
        b"ferrule ir 1\n"
        b"function twice(%x: f32[n]) {\n %y = add %x, %x\n return %y\n}\n"
        b"function square(%x: f32[n]) {\n %y = mul %x, %x\n return %y\n}\n"
    )
    assert both.functions["twice"]([3]) == 6
    assert both.functions["square"]([3]) == 9
    with pytest.raises(ferrule.InvalidError, match="twice, square"):
        both([3])


# ---- Tensors


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        read_only,
        misaligned,
        memoryview,
        np.ndarray.tolist,
        OnlyDLPack,
        lambda x: OnlyDLPack(np.asfortranarray(x)),
    ],
)
def test_any_form_of_tensor_is_taken(module, form):
    assert_right(module(X, BIAS))
    assert_right(module(form(X), BIAS))


def test_inputs_go_by_position_or_name(module):
    assert_right(module(X, bias=BIAS))
    assert_right(module(bias=BIAS, x=X))


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("bool", np.bool_),
        ("int8", np.int8),
        ("uint16", np.uint16),
        ("int32", np.int32),
        ("int64", np.longlong),
        ("uint64", np.uint64),
        ("float16", np.float16),
        ("bfloat16", ml_dtypes.bfloat16),
        ("double", np.float64),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("int4", ml_dtypes.int4),
    ],
)
def test_element_types(element, dtype):
    same, x = ferrule.compile(identity(element)), np.array([0, 1, 7]).astype(dtype)
    for values in (x, x, x[:0]):
        np.testing.assert_array_equal(same(values), values, strict=True)


def test_a_number_is_a_tensor_of_rank_0():
    same = ferrule.compile(parsed("same (int32 x) => (int32 y) { y = Identity(x) }"))
    for seven in (7, np.int32(7), np.array(7, np.int32)):
        np.testing.assert_array_equal(same(seven), np.array(7, np.int32), strict=True)
    for wrong in (7.5, 2**40):
        with pytest.raises(ferrule.InvalidError, match="input 0"):
            same(wrong)


@pytest.mark.parametrize("form", [np.asarray, OnlyDLPack])
def test_dense_tensors_are_not_copied(form):
    same, x = ferrule.compile(identity()), np.ones(1 << 20, np.float32)
    tracemalloc.start()  # which sees NumPy's allocations
    results = [same(form(x)) for _ in range(2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert all(np.array_equal(np.from_dlpack(y), x) for y in results)


def test_results_outlive_later_calls_and_their_module():
    same = ferrule.compile(identity())
    results = [same(np.full(n, n, np.float32)) for n in (3, 1000, 3)]
    del same
    gc.collect()
    results[2] += 1
    assert [y.mean() for y in results] == [3, 1000, 4]


def test_calls_keep_no_reference(module):
    wrong = np.zeros(4, np.float32)
    before = sys.getrefcount(X), sys.getrefcount(wrong)
    for _ in range(10):
        module(X, BIAS)
        module(X, BIAS.tolist())
        with pytest.raises(ferrule.InvalidError):
            module(X, wrong)
    gc.collect()
    assert (sys.getrefcount(X), sys.getrefcount(wrong)) == before


# ---- Threads


def test_threads_call_at_once(module):
    def is_right(n):
        x = np.full((n, 3), n, np.float32)
        return np.array_equal(module(x, BIAS)[0], x * np.float32([2, 3, 4]) + BIAS)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(0, 20000, 50)))


def test_a_call_releases_the_gil():
    square = ferrule.compile(
        parsed("square (float[n,n] x) => (float[n,n] y) { y = MatMul(x, x) }"), threads=1
    )
    x, calling, seen = np.ones((800, 800), np.float32), [], []
    square(x)

    def call_until_seen():
        for _ in range(100):
            calling.append(True)
            square(x)
            calling.clear()
            if seen:
                return

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that a thread loses the GIL only by giving it up
    try:
        worker = threading.Thread(target=call_until_seen)
        worker.start()
        seen.append(bool(calling))
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [True]


# ---- Errors


def test_an_error_lists_every_problem():
    model = parsed("two (float[2] x) => (float[2] y) { a = com.acme.Fizz(x) y = com.acme.Buzz(x) }")
    model.opset_import.add(domain="com.acme", version=1)
    with pytest.raises(ferrule.UnsupportedError, match=r"(?s)Fizz.*Buzz") as caught:
        ferrule.compile(model)
    assert [d.severity for d in caught.value.diagnostics] == ["error", "error"]
    assert not ferrule.backend.is_compatible(model)


def test_a_warning_points_at_the_caller():
    with pytest.warns(ferrule.ModelWarning) as caught:
        ferrule.compile(parsed("odd (float[2] x) => (float[3] y) { y = Relu(x) }"))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: m(X.astype(np.float64), BIAS), r"must be f32\[batch,3\], but is f64\[2,3\]"),
        (lambda m: m(X.T, BIAS), r"but is f32\[3,2\]"),
        (lambda m: m(X), "'bias' is missing"),
        (lambda m: m(X, BIAS, BIAS), "3 arguments"),
        (lambda m: m(X, x=X), "given twice"),
        (lambda m: m(X, offset=BIAS), "no argument is called 'offset'"),
        (lambda m: m(None, BIAS), r"input 0 \(x\) must be a tensor, but is NoneType"),
        (lambda m: m([[1], [1, 2]], BIAS), "cannot be made a tensor"),
        (lambda m: m(X.astype("M8[s]"), BIAS), "element type datetime64"),
        (lambda m: m.save("/no/such/folder/model.frl"), "cannot write"),
        (lambda m: ferrule.load("absent.frl"), "absent.frl: error: cannot open"),
        (lambda m: ferrule.load(b"junk"), "<bytes>"),
        (lambda m: ferrule.compile(b""), "empty"),
        (lambda m: ferrule.compile(affine(), fast="yes"), "no option 'fast'"),
        (lambda m: ferrule.compile(affine(), threads=-1)(X, BIAS), "-1 threads"),
    ],
)
def test_bad_use_is_explained(module, act, message):
    with pytest.raises(ferrule.InvalidError, match=message):
        act(module)
    assert_right(module(X, BIAS))


# ---- ONNX's interfaces


def test_a_session_answers_as_onnx_runtimes_does(module, tmp_path):
    content, feed = affine().SerializeToString(), {"bias": BIAS, "x": X}
    theirs = onnxruntime.InferenceSession(content)
    module.save(tmp_path / "model.frl")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for source in (content, tmp_path / "model.frl"):
        ours = ferrule.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        assert ours.get_inputs() + ours.get_outputs() == [
            ferrule.NodeArg(arg.name, arg.type, arg.shape)
            for arg in theirs.get_inputs() + theirs.get_outputs()
        ]
        for names in (None, [], ["top"], ["top", "y"]):
            results = ours.run(names, feed)
            assert type(results) is list
            for result, expected in zip(results, theirs.run(names, feed), strict=True):
                np.testing.assert_array_equal(result, expected, strict=True)


def test_a_sequence_comes_out_as_a_list():
    model = parsed("""
        rows (float[2,3] x) => (seq(float[3]) each, float[2,3] y) {
          each = SplitToSequence<keepdims = 0>(x)
          y = Neg(x)
        }""")
    ours = ferrule.InferenceSession(model.SerializeToString())
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    assert ours.get_outputs() == [
        ferrule.NodeArg(arg.name, arg.type, arg.shape) for arg in theirs.get_outputs()
    ]
    expected = theirs.run(None, {"x": X})
    for results in ours.run(["each", "y"], {"x": X}), ours.module(X), ferrule.backend.run(model, X):
        assert type(results[0]) is list
        np.testing.assert_equal(list(results), expected)


def test_a_session_refuses_wrong_names_and_providers():
    content = affine().SerializeToString()
    session = ferrule.InferenceSession(content)
    for feed in ({"x": X}, {"x": X, "offset": BIAS}, {"x": X, "bias": BIAS, "more": X}):
        with pytest.raises(ValueError, match="the inputs are"):
            session.run(None, feed)
    with pytest.raises(ValueError, match="no output is called 'z'"):
        session.run(["z"], {"x": X, "bias": BIAS})
    with pytest.raises(ferrule.UnsupportedError, match="CUDAExecutionProvider"):
        ferrule.InferenceSession(content, providers=["CUDAExecutionProvider"])


def test_the_onnx_backend():
    prepared = ferrule.backend.prepare(affine(), rtol=1e-3)
    assert_right(prepared.run([X, BIAS]))
    np.testing.assert_array_equal(prepared.run({"x": X, "bias": BIAS})["y"], Y)
    (same,) = ferrule.backend.run_model(identity(), BIAS)
    np.testing.assert_array_equal(same, BIAS)
    clip = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    (clipped,) = ferrule.backend.run_node(clip, [X, np.float32(2)])
    np.testing.assert_array_equal(clipped, np.minimum(X, 2))
    assert ferrule.backend.supports_device("CPU") and not ferrule.backend.supports_device("CUDA")
