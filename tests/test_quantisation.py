"""Packed weights, --quantize and --precision=int8, against NumPy and PyTorch."""

import importlib
import json

import ml_dtypes
import numpy as np
import pytest
import torch
from kernel_cases import inspect
from onnx import numpy_helper, save
from onnx_cases import parse_model
from pt2_cases import export
from pt2_cases import write_case as write_pt2_case

from conformance.onnx_folders import write_case

importlib.import_module("torch.ao.quantization.fx._decomposed")  # defines quantized_decomposed
chance = np.random.default_rng(0)


def normal(*shape):
    return chance.standard_normal(shape, "f")


def model_of(text, **weights):
    model = parse_model(f"main {text}")
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def weight_bytes(ferrule, model, *flags):
    return json.loads(inspect(ferrule, model, "--json", "--target=x86-64-v3", *flags))[
        "weight_bytes"
    ]


def assert_all_pass(ferrule, folder, *flags):
    process = ferrule("test", folder, *flags)
    assert process.returncode == 0, process.stdout + process.stderr


def codes_of(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return chance.integers(limits.min, limits.max + 1, shape).astype(dtype)


def dequantised(dtype, depth, columns, axis, block, has_zero, rows="n"):
    """A model, its weights in f64, and the length of the blocks in which its input is rounded."""
    codes, shape = codes_of(dtype, depth, columns), [depth, columns]
    shape[axis] = -(-shape[axis] // (block or 1))
    shape[1 - axis] = shape[1 - axis] if block else 1
    scale = (normal(*shape) / np.float32(ml_dtypes.iinfo(dtype).max * depth**0.5)).astype("f")
    zero = codes_of(dtype, *shape) if has_zero else np.zeros(shape, dtype)
    full = [np.repeat(x.astype("d"), block or 1, axis)[:depth, :columns] for x in (zero, scale)]
    model = model_of(
        f"""(float[{rows},{depth}] x) => (y) {{
            w = DequantizeLinear <axis={axis}, block_size={block}> (q, s, z)
            y = MatMul (x, w) }}""",
        q=codes,
        s=scale if block else scale.ravel(),
        z=zero if block else zero.ravel(),
    )
    is_level = (axis == 0) == (block > 0)
    return model, (codes.astype("d") - full[0]) * full[1], is_level * min(block or 32, 32)


def n_bits(bits, depth, columns, zeros):
    blocks, per_byte = depth // 32, 8 // bits
    packed, scale = codes_of(np.uint8, columns, blocks, 4 * bits), normal(columns, blocks) / 500
    codes = packed[..., None] >> (bits * np.arange(per_byte)) & (1 << bits) - 1
    zero = normal(columns, blocks) + 7 if zeros else np.float32(1 << bits - 1)
    w = (codes.reshape(columns, blocks, 32) - zero[..., None].astype("d")) * scale[..., None]
    model = model_of(
        f"""(float[n,{depth}] x) => (y) {{ y = com.microsoft.MatMulNBits
            <K={depth}, N={columns}, bits={bits}, block_size=32> (x, q, s{", z" * zeros}) }}""",
        **{"q": packed, "s": scale} | ({"z": zero} if zeros else {}),
    )
    return model, w.reshape(columns, depth).T, 32


# Each with the most bits that a weight may take, and the rows of its runs.
FORMS = {
    "n_bits_4": (n_bits(4, 128, 330, zeros=False), 5.2, (1, 3, 20, 140)),
    "n_bits_2_float_zeros": (n_bits(2, 128, 160, zeros=True), 4.1, (2, 9)),
    "per_channel": (dequantised(np.int8, 100, 208, 1, 0, False), 10.7, (1, 7)),
    "bytes_with_zeros": (dequantised(np.uint8, 256, 80, 0, 128, True, rows=2), 8.4, (2,)),
    "short_blocks": (dequantised(ml_dtypes.int4, 144, 128, 0, 16, True), 6.6, (1, 13)),
    "four_rows": (dequantised(ml_dtypes.uint4, 192, 96, 0, 64, True, rows=4), 4.7, (4,)),
    "blocks_of_columns": (dequantised(ml_dtypes.int4, 96, 192, 1, 32, False), 6.1, (1, 8)),
    "in_passes": (dequantised(ml_dtypes.int4, 8992, 16, 0, 32, False, rows=14), 5.1, (14,)),
}


def rounded_rows(x, block):
    """As docs/quantisation.md says that --precision=int8 rounds them."""
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % block)]).reshape(len(x), -1, block)
    scale = np.abs(padded).max(-1, keepdims=True) / np.float32(127)
    steps = np.round(np.divide(padded, scale, where=scale > 0, out=np.zeros_like(padded)))
    return (steps * scale.astype("d")).reshape(len(x), -1)[:, : x.shape[1]]


@pytest.mark.parametrize(
    ("target", "precision", "names"),
    [
        ("x86-64-v3", "f32", FORMS),
        ("x86-64-v3", "int8", FORMS),
        ("x86-64-v4-on-v3", "f32", ["n_bits_4", "blocks_of_columns"]),
        ("x86-64-v4-on-v3", "int8", ["short_blocks", "bytes_with_zeros"]),
        ("opencl", "f32", ["bytes_with_zeros"]),
    ],
)
def test_products_with_packed_weights(ferrule, tmp_path, target, precision, names):
    for name in names:
        (model, w, block), _, lengths = FORMS[name]
        runs = []
        for rows in lengths:
            x = normal(rows, len(w))
            x[0, :32] = 0
            seen = rounded_rows(x, block) if block and precision == "int8" else x
            runs.append(([x], [(seen @ w).astype("f")]))
        write_case(tmp_path / name, model, runs)
    assert_all_pass(ferrule, tmp_path, f"--target={target}", f"--precision={precision}")


@pytest.mark.parametrize("name", FORMS)
def test_weights_stay_packed(ferrule, tmp_path, name):
    (model, w, _), bits, _ = FORMS[name]
    save(model, tmp_path / "m.onnx")
    assert 8 * weight_bytes(ferrule, tmp_path / "m.onnx") <= bits * w.size


@pytest.mark.parametrize("dtype", [ml_dtypes.uint4, np.uint8])
def test_the_greatest_codes_do_not_saturate(ferrule, tmp_path, dtype):
    codes = np.full((64, 320), ml_dtypes.iinfo(dtype).max, dtype)
    codes[:, 0] = 0
    text = "(float[n,64] x) => (y) { w = DequantizeLinear (q, s)  y = MatMul (x, w) }"
    inputs = [np.full((1, 64), -127, "f"), np.full((9, 64), 127, "f")]
    runs = [([x], [x @ codes.astype("f")]) for x in inputs]
    write_case(tmp_path / "case", model_of(text, q=codes, s=np.float32(1)), runs)
    assert_all_pass(ferrule, tmp_path, "--precision=int8", "--atol=0", "--rtol=0")


class TiedNibbles(torch.nn.Module):
    """Two codes to a byte and a scale for each 32, as PyTorch's users write it."""

    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.from_numpy(codes_of(np.uint8, 304, 64)))
        self.register_buffer("scales", torch.from_numpy(normal(304, 4, 1) / 20).half())

    def forward(self, ids):
        codes = torch.stack([self.codes & 15, self.codes >> 4], -1).view(304, 4, 32)
        table = ((codes.to(torch.int8) - 8).float() * self.scales.float()).view(304, 128)
        return torch.nn.functional.embedding(ids, table).tanh() @ table.T


class Groups(torch.nn.Module):
    """A table of bytes that hold 4 bits, and a layer of whole bytes, by PyTorch's own ops."""

    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.from_numpy(codes_of(np.int8, 304, 64) >> 4))
        self.register_buffer("zeros", torch.from_numpy(codes_of(np.int8, 304, 2) >> 4).int())
        self.register_buffer("steps", torch.from_numpy(normal(304, 2)))
        self.register_buffer("codes", torch.from_numpy(codes_of(np.int8, 304, 64)))
        self.register_buffer("scales", torch.from_numpy(normal(304) / 1000))

    def forward(self, ids):
        table = torch.ops.quantized_decomposed.dequantize_per_channel_group(
            self.table, self.steps, self.zeros, -8, 7, torch.int8, 32, torch.float32
        )
        return torch._weight_int8pack_mm(table[ids], self.codes, self.scales)


@pytest.mark.parametrize(("kind", "bits"), [(TiedNibbles, 4.6), (Groups, 7)])
def test_pytorch_tables_stay_packed(ferrule, tmp_path, kind, bits):
    model, runs = kind(), [[torch.tensor([303, 0, 17, 5, 5])], [torch.tensor([300, 1])]]
    program = export(model, runs[0], [{0: torch.export.Dim.DYNAMIC}])
    case = write_pt2_case(tmp_path / "case", program, model, runs)
    assert_all_pass(ferrule, case)
    assert 8 * weight_bytes(ferrule, case / "model.pt2") <= bits * 304 * 128


def results_of(ferrule, folder, model, x, *flags):
    save(model, folder / "m.onnx")
    np.save(folder / "x.npy", x)
    files = [f"--input=@{folder}/x.npy", f"--output=@{folder}/y.npy"]
    process = ferrule("run", folder / "m.onnx", *files, *flags)
    assert process.returncode == 0, process.stderr
    return np.load(folder / "y.npy")


# The errors of ggml's Q4_0 and Q8_0 on normal numbers are 8.6% and 0.54%.
@pytest.mark.parametrize(("width", "bits", "error"), [("int4", 4.8, 0.084), ("int8", 8.8, 0.0054)])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_quantize_rounds_weights(ferrule, tmp_path, width, bits, error, is_transposed):
    w = normal(96, 320)
    text = f"(float[96,96] x) => (y) {{ y = Gemm <transB={is_transposed:d}> (x, w) }}"
    model = model_of(text, w=w.T.copy() if is_transposed else w)
    found = results_of(ferrule, tmp_path, model, np.eye(96, dtype="f"), f"--quantize={width}")
    assert error / 2 < np.linalg.norm(found - w) / np.linalg.norm(w) < error
    assert 8 * weight_bytes(ferrule, tmp_path / "m.onnx", f"--quantize={width}") <= bits * w.size


def test_quantize_survives_outlying_channels(ferrule, tmp_path):
    """A tied table, with a channel that is huge and nearly constant, and one that is all zero."""
    table, ids = normal(400, 75), np.array([3, 399, 0])
    table[:, 5], table[:, 6] = 30 + table[:, 5] / 100, 0
    text = """(int64[n] ids) => (y) {
        x = Gather (table, ids)  t = Transpose (table)  y = MatMul (x, t) }"""
    flags = ["--quantize=int4", "--precision=int8"]
    found = results_of(ferrule, tmp_path, model_of(text, table=table), ids, *flags)
    expected = table[ids].astype("d") @ table.T
    assert np.linalg.norm(found - expected) < 0.13 * np.linalg.norm(expected - expected.mean())
    assert weight_bytes(ferrule, tmp_path / "m.onnx", *flags) < table.size
    verdict = ferrule("verify", tmp_path / "m.onnx", f"--input=@{tmp_path}/x.npy", *flags)
    assert verdict.returncode == 0, verdict.stderr


def test_an_unknown_width_is_refused(ferrule):
    process = ferrule("compile", "examples/digits/model.onnx", "--quantize=int3", "-o", "/dev/null")
    assert process.returncode == 2
    assert "quantize 'int3' is unknown" in process.stderr


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("x86-64-v4", "vpmaddubsw"), ("x86-64-v4+vnni", "vpdpbusd"), ("aarch64+i8mm", "usdot")],
)
def test_integer_dots_use_the_target_s_instruction(ferrule, tmp_path, target, instruction):
    save(FORMS["n_bits_4"][0][0], tmp_path / "m.onnx")
    flags = ["--stage=asm", "--precision=int8", f"--target={target}"]
    assert instruction in inspect(ferrule, tmp_path / "m.onnx", *flags)


def test_quantize_leaves_a_table_that_is_only_looked_up(ferrule, tmp_path):
    mask = np.triu(np.full((128, 128), -np.inf, np.float32), 1)
    model = model_of(
        "(int64[1] at) => (y) { row = Gather (mask, at)  y = Softmax (row) }", mask=mask
    )
    got = results_of(ferrule, tmp_path, model, np.int64([3]), "--quantize=int8")
    np.testing.assert_allclose(got, torch.from_numpy(mask[[3]]).softmax(-1), rtol=1e-6)
