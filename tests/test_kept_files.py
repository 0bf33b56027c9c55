"""What each release stored still opens, and gives its results: see docs/compatibility.md."""

import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import load_file

import ferrule as package

KEPT = Path(__file__).parent / "kept"
RANDOM = np.random.default_rng(0)
NOT_POSSIBLE = 3


def each(name):
    """Runs a test on every kept file of that name."""
    paths = sorted(KEPT.glob(f"*/{name}"))
    assert paths, name
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(KEPT)))


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def assert_results(got, wanted):
    for number, (ours, theirs) in enumerate(zip(got, map(np.asarray, wanted), strict=True)):
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind), number
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, err_msg=f"result {number}")
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=f"result {number}")


def run(ferrule, folder, words, inputs, result_count, **options):
    """The results that the command gives."""
    for number, array in enumerate(inputs):
        np.save(folder / f"x{number}.npy", array)
    flags = [f"--input=@x{number}.npy" for number in range(len(inputs))]
    flags += [f"--output=@y{number}.npy" for number in range(result_count)]
    process = ferrule("run", *words, *flags, cwd=folder, **options)
    assert (process.returncode, process.stderr) == (0, "")
    return [np.load(folder / f"y{number}.npy") for number in range(result_count)]


def test_the_present_version_of_each_format_is_kept(ferrule, tmp_path):
    model = KEPT / "ir_1" / "outside.ir"
    weights = next(KEPT.glob("*/outside.safetensors"))
    ferrule("compile", model, "-o", "new.frl", cwd=tmp_path)
    ferrule("check", "new.frl", f"--parameters={weights}", "--prepared=new.frw", cwd=tmp_path)
    (tmp_path / "new.ir").write_text(ferrule("inspect", model, "--stage=import").stdout)
    for suffix, length in ("frl", 12), ("frw", 12), ("ir", len("ferrule ir 1\n")):
        kept = {path.read_bytes()[:length] for path in KEPT.glob(f"*/*.{suffix}")}
        assert (tmp_path / f"new.{suffix}").read_bytes()[:length] in kept


# ---- Sizes, control flow, faults and state


def check_program(module):
    look_up, repeat, step = module.functions.values()
    assert repr(look_up) == (
        "look_up(index: int64[n]) -> (product: float32[n,2], sums: float32[1,2])"
    )
    for length in 37, 0, 1:
        index = np.arange(length) % 3
        product = np.arange(1, 7).reshape(3, 2)[index] @ np.array([[1, -1], [2, 0.5]])
        assert_results(look_up(index), [product, product.sum(0, keepdims=True)])
    with pytest.raises(package.InvalidError, match=r"node 'lookup'.*out of range"):
        look_up([0, 3])

    x = floats(3)
    for limit, length in (2, 3), (7, 7), (14, 12):
        assert_results([repeat(x, limit)], [np.resize(x, length)])
    with pytest.raises(package.InvalidError, match="the limit -2 is below 1"):
        repeat(x, -2)

    for seed in 0, 21:
        x = np.array([5, 7], "f")
        assert_results(step(x), [[5.5, 8], 1, np.uint64(2 * seed)])
        assert x.tolist() == [-5, -7]
        assert_results(step(x), [[0.5, 1], 2, np.uint64(2 * seed)])
        assert module.state["calls"].shape == ()
        module.reset(21)


def require_opencl():
    try:
        package.to_device(np.zeros(1), "opencl")
    except package.DeviceError as error:
        pytest.skip(f"needs an OpenCL device: {error}")


@each("*.frl")
def test_a_module_passes_its_checksums(ferrule, path):
    process = ferrule("check", path)
    assert process.returncode == 0, process.stderr


@each("program.frl")
def test_a_module_runs(path):
    check_program(package.load(path, threads=2))


@each("program.ir")
def test_its_text_compiles(path):
    check_program(package.compile(path))


@each("program_gpus.frl")
def test_a_module_runs_on_opencl(path):
    require_opencl()
    check_program(package.load(path, device="opencl"))


@each("program_gpus.frl")
def test_a_module_runs_on_the_mock_of_cuda(ferrule, build_folder, tmp_path, path):
    if not (build_folder / "mock").is_dir():
        pytest.skip("needs the mock drivers, which make test builds")
    mock = {"LD_LIBRARY_PATH": str(build_folder / "mock"), "MOCK_GPU_INTERPRETS": "1"}
    words = [path, "--device=cuda", "--function=look_up"]
    results = run(ferrule, tmp_path, words, [np.array([2, 0])], 2, env=mock)
    assert_results(results, [[[17.0, -2], [5, 0]], [[22.0, -2]]])
    process = ferrule("run", *words, "--input=2xi64=0,3", env=mock)
    assert "node 'lookup'" in process.stderr


@each("shard.*")
def test_ranks_exchange(ferrule, path):
    wanted = ["2xf32=70,71", "u64={rank}", "u64=2"]
    flags = ["--input=2xf32=0,7{rank}", *(f"--expected_output={tensor}" for tensor in wanted)]
    process = ferrule("run", path, "--ranks=2", *flags)
    assert process.returncode == 0, process.stderr


# ---- How arguments and results nest


@each("nested.frl")
def test_pytorchs_containers(path):
    module, (first, second, shift) = package.load(path), floats(3, 2)
    results, total = module({"terms": [first, second]}, True, shift=shift), first + second + shift
    pair, (negated, nothing) = results.values()
    assert (list(results), type(results["rest"]), nothing) == (["pair", "rest"], list, None)
    assert_results([pair.low, pair.high, negated], [total - 1, total + 1, -total])
    with pytest.raises(package.InvalidError, match="negates was True"):
        module({"terms": [first, second]}, False, shift=shift)


@each("sequence.frl")
def test_onnxs_sequences(path):
    x = floats(2)
    both, y = package.InferenceSession(path).run(["both", "y"], {"x": x})
    assert_results([*both, y], [x, -x, -x])


# ---- Parameters and prepared weights


def affine(x, weights):
    w = weights["w"] * np.arange(1, 13).reshape(3, 4)
    return (x @ w.T + weights["offset"]) * [1, -1, 2]


def check_parameters(make):
    x, weights = floats(5, 4), {"w": floats(3, 4) / 8, "offset": floats(3)}
    assert_results([make(parameters=weights)(x)], [affine(x, weights)])


@each("outside.frl")
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_module_prepares_its_parameters(path, device):
    if device == "opencl":
        require_opencl()
    check_parameters(lambda **given: package.load(path, device=device, **given))


@each("outside.ir")
def test_a_text_finds_its_parameters(path):
    check_parameters(lambda **given: package.compile(path, **given))


@each("outside.frw")
def test_prepared_weights_serve_as_they_are(ferrule, tmp_path, path):
    copy, weights = Path(shutil.copy(path, tmp_path)), path.with_suffix(".safetensors")
    inode, x = copy.stat().st_ino, np.arange(8, dtype="f").reshape(2, 4)
    words = [path.with_suffix(".frl"), f"--parameters={weights}", f"--prepared={copy}"]
    assert_results(run(ferrule, tmp_path, words, [x], 1), [affine(x, load_file(weights))])
    assert ferrule("check", *words).returncode == 0
    assert copy.stat().st_ino == inode


@pytest.mark.parametrize("offset", [10, 12], ids=["version", "unused"])
def test_prepared_weights_of_a_later_release_are_left_alone(ferrule, tmp_path, offset):
    path = next(KEPT.glob("*/outside.frw"))
    later = bytearray(path.read_bytes())
    later[offset] = 1
    (tmp_path / "later.frw").write_bytes(later)
    words = [path.with_suffix(".frl"), f"--parameters={path.with_suffix('.safetensors')}"]
    process = ferrule("check", *words, "--prepared=later.frw", cwd=tmp_path)
    assert (process.returncode, "need a newer Ferrule" in process.stderr) == (NOT_POSSIBLE, True)
    assert (tmp_path / "later.frw").read_bytes() == later


# ---- Every op of the text form. Each function yields inputs and the results for them.


def elementwise():
    x, positive = torch.tensor([-2.5, -0.3, 0.5, 1.7]), torch.tensor([0.25, 1, 2, 9])
    names = "neg abs floor ceil round trunc exp expm1 sin cos tanh erf"
    results = [getattr(torch, name)(x) for name in names.split()]
    results += [F.gelu(x), F.gelu(x, approximate="tanh")]
    yield "unary", [x, positive], [*results, positive.sqrt(), positive.log(), positive.log1p()]

    x, y = np.array([-2.5, -1, 2, 7.5], "f"), np.array([2, 3, 2, 4], "f")
    results = [x + y, x - y, x * y, x / y, np.fmod(x, y), y**x, np.arctan2(x, y)]
    results += [np.minimum(x, y), np.maximum(x, y), x == y, x < y, x <= y]
    yield "binary", [x, y], [*results, np.where(x < y, x + y, x - y), x.astype("i"), x.view("I")]

    x, y = np.array([-7, 7, 12, -1], "i"), np.array([2, 3, 5, 1], "i")
    results = [~x, x & y, x | y, x ^ y, x << y, x >> y, np.trunc(x / y).astype("i"), np.fmod(x, y)]
    yield "on integers", [x, y], results


def formulas_and_constants():
    i = np.arange(6)
    results = [-(i + 1) * 6 + 2 * i * i, 100 * ((i - 3) // 2) + (i - 3) % 4]
    results += [10 * np.minimum(i, 2) + np.maximum(i, 3) + 100 * (i + 1), i[:2, None] >= i]
    yield "formulas", [6], results
    results = [0.15, [[1, -np.inf], [np.nan, -0.25]], [1.0, -2], [True, False], [-(2**63)]]
    yield "constants", [], [*results, np.array([2**64 - 1], "u8"), []]


def moves_and_sums():
    x, at = floats(3, 2), np.array([2, 0, 2])
    replaced, added = x.copy(), x.copy()
    replaced[at] = x
    np.add.at(added, at, x)
    results = [x[::-1].T, x[at], np.pad(x, [(1, 0), (0, 2)], constant_values=9)]
    yield "moves", [x, at], [*results, np.hstack([x, x[at], x]), x, x, replaced, added]

    x = floats(2, 3, 2)
    results = [x.sum((0, 2), keepdims=True), x.prod(1, keepdims=True), x.min(2, keepdims=True)]
    yield "sums", [x], [*results, np.maximum.accumulate(x, 1)]


def conv(x, w, **options):
    """With channels last."""
    return F.conv1d(torch.tensor(x).mT, torch.tensor(w.T), **options).mT


def products():
    x, w, grouped, y = floats(1, 7, 4), floats(2, 4, 2), floats(2, 2, 2), floats(1, 4, 3)
    strided = conv(x, grouped, groups=2, stride=2, dilation=3, padding=1)
    yield "products", [x, w, grouped, y], [x @ y, conv(x, w), strided]

    q, k, v, bias = floats(3, 2), floats(4, 2), floats(4, 2), floats(3, 4)
    keep = 2 * np.arange(3)[:, None] > np.arange(4)
    y = torch.tensor(np.where(keep, q @ k.T / 2 + bias, -np.inf)).softmax(1).numpy() @ v
    yield "attention", [q, k, v, bias], [y, y, np.nan_to_num(y), np.nan_to_num(y)]


TYPES = """int8 int16 uint8 uint16 bfloat16 int4 uint4 int2 uint2 float8_e4m3fn float8_e4m3fnuz
    float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float8_e4m3 float8_e3m4 float8_e4m3b11fnuz
    float6_e2m3fn float6_e3m2fn float4_e2m1fn"""


@each("ops.ir")
def test_each_op_keeps_its_meaning(path):
    functions = dict(package.compile(path).functions)
    assert functions["on integers"].inputs[0].name == "left.1"
    assert functions["on integers"].outputs[0].name == "not"
    with pytest.raises(package.InvalidError, match="101 is above 100"):
        functions["formulas"](101)
    with pytest.raises(package.InvalidError, match="size n is 0"):
        functions["unary"](floats(0), floats(0))
    for cases in elementwise, formulas_and_constants, moves_and_sums, products:
        for name, inputs, results in cases():
            assert_results(functions.pop(name)(*map(np.asarray, inputs)), results)
    types = [(y.dtype.name, abs(y.astype("d")).item()) for y in functions.pop("types")()]
    assert types == [(name, 2) for name in TYPES.split()]
    assert not functions


def unpacked(x, y, left, right):
    """The product of matrices whose elements are words of narrower numbers."""
    return x.view(left).astype("d") @ y.T.copy().view(right).T.astype("d")


@each("lowered.ir")
def test_each_lowered_form_keeps_its_meaning(ferrule, tmp_path, path):
    x, right = (floats(*s).astype(ml_dtypes.bfloat16).view("f") for s in [(2, 8), (4, 8)])
    right[:, 3] = 0
    panels = right.reshape(4, 2, 2).transpose(1, 0, 2)
    words, others = (RANDOM.integers(-120, 120, shape, "h").view("i") for shape in [(2, 8), (4, 4)])
    keys, values, line, taps = floats(1, 4, 2), floats(2, 2, 2), floats(1, 6, 1), floats(3, 1, 1)
    inputs = [x, panels, words, others, np.zeros((2, 1), "i"), keys, values, line, taps]
    inputs.append(np.zeros((4, 1, 1, 16), "f"))  # the reference goes by the taps
    wanted = [
        x @ right[:, :3],
        unpacked(words, others, "h", "h").astype("i"),
        unpacked(words, others, "B", "b").astype("i"),
        unpacked(x, panels[0], ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        x @ panels[0],
        torch.tensor(x @ keys[0]).softmax(1).numpy() @ np.hstack(values)[:, :3],
        conv(line, taps),
    ]
    assert_results(run(ferrule, tmp_path, [path, "--device=reference"], inputs, 7), wanted)
