"""Weights in 16 bits: without loss by default, and within a bound on request."""

import json

import numpy as np
import pytest
import torch
from kernel_cases import RUNNABLE_TARGETS, inspect
from onnx import numpy_helper, save
from onnx_cases import parse_model
from pt2_cases import Function

import ferrule as package


@pytest.mark.parametrize(
    ("mask", "odd_one", "width"),
    [
        (0xFFFFE000, 2.0**-24, 2),  # the least f16
        (0xFFFF0000, 1e30, 2),  # bf16 alone has the range
        (0xFFFFE000, 2.0**-25, 4),
        (0xFFFFE000, 65536, 4),
        (0xFFFFFFFF, 1, 4),
    ],
)
def test_weights_are_halved_only_if_nothing_is_lost(ferrule, tmp_path, mask, odd_one, width):
    w = np.random.default_rng(0).uniform(1, 2, (200, 300)).astype("f")
    w[-1, -1] = odd_one
    w = (w.view("u4") & mask).view("f")
    model = parse_model("main (float[n,200] x) => (y) { y = MatMul (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    save(model, tmp_path / "m.onnx")
    stored = json.loads(inspect(ferrule, tmp_path / "m.onnx", "--json"))["weight_bytes"]
    assert round(stored / w.size) == width
    np.save(tmp_path / "x.npy", np.eye(200, dtype="f"))
    flags = [f"--input=@{tmp_path}/x.npy", f"--output=@{tmp_path}/y.npy"]
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), w)


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize(("precision", "bits"), [("f16", 11), ("bf16", 8)])
@pytest.mark.parametrize("rows", [3, 90])
def test_narrow_precisions_keep_their_bound(ferrule, tmp_path, target, precision, bits, rows):
    generator = np.random.default_rng(0)
    x, w = (
        generator.standard_normal((2, rows, 131), "f"),
        generator.standard_normal((131, 200), "f"),
    )
    model = parse_model(f"main (float[2,{rows},131] x) => (y) {{ y = MatMul (x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    flags = [f"--input=@{tmp_path}/x.npy", f"--output=@{tmp_path}/y.npy", f"--target={target}"]
    assert ferrule("run", tmp_path / "m.onnx", f"--precision={precision}", *flags).returncode == 0
    error = np.abs(np.load(tmp_path / "y.npy") - x.astype("d") @ w) / (np.abs(x) @ np.abs(w))
    assert error.max() < 2 * 2.0**-bits
    assert error.max() > 1e-5 or rows > 3  # few rows always gain by it


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize(("dtype", "queries"), [(torch.float16, 1), (torch.bfloat16, 40)])
def test_narrow_attention_rounds_where_pytorch_does(target, dtype, queries):
    """A narrow scale, or weights left wide, change about a third of the results."""
    torch.manual_seed(0)
    attend = torch.nn.functional.scaled_dot_product_attention
    inputs = tuple(torch.randn(2, 4, rows, 32).to(dtype) for rows in (queries, 6, 6))
    got = package.compile(Function(attend), inputs, target=target)(*inputs)
    assert (got == attend(*inputs)).float().mean() > 0.95
