"""Weights that are quantised in blocks, against ONNX Runtime and ONNX's reference evaluator."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from pt2_cases import assert_matches

from conformance.onnx_folders import write_case

NEED_CODEBOOKS = {
    f"gguf:iq{kind}" for kind in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")
}
chance = np.random.default_rng(0)


def model_of(op, x, operands, opset=21, **attributes):
    """`operands` are weights, but for `x`, which is the input, and None, which is absent."""
    names = [
        "" if value is None else "x" if value is x else f"w{i}" for i, value in enumerate(operands)
    ]
    domain = "" if op == "DequantizePacked" else "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node(op, names, ["y"], domain=domain, **attributes)],
        "g",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_tensor_value_info("y", 1, None)],
        [numpy_helper.from_array(w, n) for w, n in zip(operands, names, strict=True) if "w" in n],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def assert_like_onnx_runtime(ferrule, folder, model, x):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    write_case(folder / "case", model, [([x], expected)])
    assert_matches(ferrule, folder / "case")


def random_bytes(*shape):
    return chance.integers(0, 256, shape, np.uint8)


def random_floats(*shape):
    return chance.uniform(-0.1, 0.1, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("bits", "depth", "zero_points", "has_groups"),
    [
        (4, 64, None, False),
        (4, 75, "packed", False),
        (4, 75, "float", False),
        (4, 96, None, True),  # with groups, ONNX Runtime ignores packed zero points
        (2, 160, "packed", False),
        (8, 40, None, False),
    ],
)
def test_matmul_n_bits(ferrule, tmp_path, bits, depth, zero_points, has_groups):
    rows, blocks = 19, -(-depth // 32)
    zeros = {
        "packed": random_bytes(rows, -(-blocks * bits // 8)),
        "float": random_floats(rows, blocks) * 50 + 7,
    }.get(zero_points)
    groups = chance.integers(0, blocks, depth, np.int32) if has_groups else None
    x, weights = random_floats(2, 3, depth), random_bytes(rows, blocks, 4 * bits)
    operands = [x, weights, random_floats(rows, blocks), zeros, groups, random_floats(rows)]
    model = model_of("MatMulNBits", x, operands, K=depth, N=rows, bits=bits, block_size=32)
    assert_like_onnx_runtime(ferrule, tmp_path, model, x)


@pytest.mark.parametrize(
    ("dtype", "bits", "gather_axis", "has_zero_points"),
    [
        (ml_dtypes.int4, 4, 0, True),
        (ml_dtypes.uint4, 4, 1, False),
        (np.uint8, 4, 0, True),
        (np.uint8, 8, 0, False),
    ],
)
def test_gather_block_quantized(ferrule, tmp_path, dtype, bits, gather_axis, has_zero_points):
    per_element = 8 // bits if dtype == np.uint8 else 1
    data = random_bytes(20, 48 // per_element).astype(dtype)
    zeros = random_bytes(20, -(-3 // per_element)).astype(dtype) if has_zero_points else None
    x = np.array([[0, 19, -1], [7, 17, 48]])
    operands = [data, x, random_floats(20, 3), zeros]
    model = model_of(
        "GatherBlockQuantized", x, operands, bits=bits, block_size=16, gather_axis=gather_axis
    )
    assert_like_onnx_runtime(ferrule, tmp_path, model, x)


def test_ggml_layouts(ferrule, tmp_path):
    for name in sorted(GGUF_FORMATS.keys() - NEED_CODEBOOKS):
        elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
        x = random_bytes(6 * size)
        if "mxfp4" in name:
            x[::size] = chance.integers(120, 130, 6)
        if "nvfp4" in name:  # a scale has 7 bits
            x.reshape(6, size)[:, :4] &= 127
        model = model_of("DequantizePacked", x, [x], 29, format=name, shape=[3, 2 * elements])
        with np.errstate(all="ignore"):
            expected = ReferenceEvaluator(model).run(None, {"x": x})
        write_case(tmp_path / name.removeprefix("gguf:"), model, [([x], expected)])
    assert_matches(ferrule, *sorted(tmp_path.iterdir()))
