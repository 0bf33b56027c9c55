"""The element types of 8 bits or fewer, against ml_dtypes, PyTorch and ONNX's specification."""

import ml_dtypes
import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import DEVICES, parse_model
from pt2_cases import assert_matches, export, write_case

from conformance import onnx_folders

FLOATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def around_every_tie(values):
    """The finite values, each tie between two, and the f32 on either side of all those."""
    finite = np.unique(values[np.isfinite(values)]).astype(np.float64)
    points = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2]).astype(np.float32)
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", FLOATS)
def test_every_code_and_tie(ferrule, tmp_path, name, device):
    dtype, facts = FLOATS[name], ml_dtypes.finfo(FLOATS[name])
    codes = np.arange(1 << facts.bits, dtype=np.uint8).view(dtype)
    values = codes.astype(np.float32)
    x = around_every_tie(values)
    if name == "f8E8M0FNU":  # ml_dtypes rounds f32's subnormals up, not to nearest
        x = np.append(x[x >= np.finfo(np.float32).tiny], np.float32([np.inf, np.nan]))
    else:
        beyond = float(facts.max) * np.linspace(1, 1.3, 97)
        x = np.concatenate([x, beyond, -beyond, [-0.0, np.inf, -np.inf]], dtype=np.float32)
        x = np.append(x, values[np.isnan(values)])
    (tmp_path / "model.ir").write_text(
        f"ferrule ir 1\nfunction main(%codes: {name}[m], %x: f32[n]) {{\n"
        f"  %wide: f32 = cast %codes; %small: {name} = cast %x\n  return %wide, %small\n}}\n"
    )
    np.save(tmp_path / "codes.npy", codes)
    np.save(tmp_path / "x.npy", x)
    files = "--input=@codes.npy --input=@x.npy --output=@wide.npy --output=@small.npy"
    process = ferrule("run", "model.ir", f"--device={device}", *files.split(), cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    small = np.load(tmp_path / "small.npy").view(dtype).astype(np.float32)
    wide = np.load(tmp_path / "wide.npy")
    for got, wanted in ((wide, values), (small, x.astype(dtype).astype(np.float32))):
        np.testing.assert_array_equal(got, wanted)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


NAN, INF = np.nan, np.inf


# ONNX's reference evaluator differs on some of these, and the specification decides.
@pytest.mark.parametrize(
    ("attributes", "x", "y"),
    [
        ("to=22", [0.5, 1.5, 2.7, -2.5, 9], [0, 2, 3, -2, 0]),
        ("to=23", [NAN, INF, -100, 5, 0.25], [6, 6, -6, 4, 0]),
        ("to=24", [0, INF, NAN, 1.1, 4], [2.0**-127, 2.0**127, NAN, 2, 4]),
        ('to=24, round_mode="down"', [1.9, 2, 0.3, 3e38, 1e-44], [1, 2, 0.25, 2.0**127, 2.0**-127]),
        (
            'to=24, round_mode="nearest", saturate=0',
            [0, INF, 1.5, 1.4, 3e38],
            [NAN, NAN, 2, 1, NAN],
        ),
    ],
)
def test_onnx_casts(ferrule, tmp_path, attributes, x, y):
    text = f"g (float[5] x) => (float[5] y) {{ t = Cast <{attributes}> (x) y = Cast <to=1> (t) }}"
    runs = [([np.float32(x)], [np.float32(y)])]
    onnx_folders.write_case(tmp_path / "case", parse_model(text, 25), runs)
    assert_matches(ferrule, tmp_path / "case")


def test_onnx_weights_in_every_packing(ferrule, tmp_path):
    model, expected = parse_model("g () => () {}", 28), []
    for name in ("INT4", "UINT4", "INT2", "UINT2", "FLOAT4E2M1", "FLOAT6E2M3", "FLOAT6E3M2"):
        number = getattr(TensorProto, name)
        values = (np.arange(21) - 6).astype(helper.tensor_dtype_to_np_dtype(number))
        raw = numpy_helper.from_array(values, f"raw_{name}")
        for tensor in (raw, helper.make_tensor(f"list_{name}", number, [21], values)):
            model.graph.initializer.append(tensor)
            model.graph.node.append(
                helper.make_node("Cast", [tensor.name], [f"{tensor.name}_y"], to=1)
            )
            model.graph.output.append(helper.make_tensor_value_info(f"{tensor.name}_y", 1, [21]))
            expected.append(values.astype(np.float32))
    onnx_folders.write_case(tmp_path / "case", model, [([], expected)])
    assert_matches(ferrule, tmp_path / "case")


@pytest.mark.parametrize("device", DEVICES)
def test_mlir_nibbles_and_raw_files(ferrule, tmp_path, device):
    (tmp_path / "model.mlir").write_text("""
func.func @main(%x: tensor<3xi4>) -> (tensor<3xi32>, tensor<3xi32>, tensor<3xi4>) {
  %w = arith.constant dense_resource<w> : tensor<3xi4>
  %sum = arith.addi %x, %w : tensor<3xi4>
  %signed = arith.extsi %x : tensor<3xi4> to tensor<3xi32>
  %unsigned = arith.extui %x : tensor<3xi4> to tensor<3xi32>
  return %signed, %unsigned, %sum : tensor<3xi32>, tensor<3xi32>, tensor<3xi4>
}
{-# dialect_resources: { builtin: { w: "0x080000002103" } } #-}
""")
    (tmp_path / "x.bin").write_bytes(bytes([0xF7, 0x08]))
    flags = "--input=3xi4=@x.bin --output=- --output=- --output=@sum.bin"
    process = ferrule("run", "model.mlir", f"--device={device}", *flags.split(), cwd=tmp_path)
    assert "3xi32=7 -1 -8" in process.stdout and "3xi32=7 15 8" in process.stdout, process.stderr
    assert (tmp_path / "sum.bin").read_bytes() == bytes([0x18, 0x0B])


def test_pytorch_float8(ferrule, tmp_path):
    signed = (torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", torch.linspace(-9, 9, 24).view(3, 8).t().to(signed[0]))

        def forward(self, x):
            small = [x.to(dtype) for dtype in signed] + [x.abs().to(torch.float8_e8m0fnu)]
            moved = torch.cat([small[2].t(), small[2].t()[1:]])
            results = [y.float() for y in (*small, moved, torch.empty_like(small[0]).copy_(x))]
            scales = x[0, 0], x[0, 3]
            product = torch._scaled_mm(small[0][:1], self.weight, *scales, out_dtype=torch.float32)
            return results, small[2].view(torch.uint8)[0], product

    x = torch.tensor(
        [[0.3, -17, 1e-3, 3, 1.5, 232, 0.75, 6], [1e5, -470, INF, NAN, 250, 1, 2, 464]]
    )
    assert_matches(ferrule, write_case(tmp_path / "case", export(Model(), [x]), Model(), [[x]]))


def test_pytorch_quantises_to_float8(ferrule, tmp_path):
    from torch.ao.quantization.fx import _decomposed  # noqa: F401 (it defines the ops)

    def there_and_back(x):
        ops, how = torch.ops.quantized_decomposed, (0.25, 19, -400, 448, torch.float8_e4m3fn)
        return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *how), *how)

    x = torch.linspace(-12, 12, 99) ** 3 / 9 - 4.7
    assert_matches(
        ferrule, write_case(tmp_path / "case", export(there_and_back, [x]), there_and_back, [[x]])
    )
