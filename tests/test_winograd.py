"""What Winograd's convolution promises beyond the usual tolerance."""

import numpy as np
import pytest
from kernel_cases import inspect
from onnx import numpy_helper, save
from onnx_cases import parse_model


@pytest.mark.parametrize("outlier", [np.inf, -np.inf, np.nan, 1e30, 3e38, 1e6])
def test_an_outlier_spoils_no_neighbour_in_winograds_way(ferrule, tmp_path, outlier):
    generator = np.random.default_rng(0)
    weights = generator.standard_normal((48, 64, 3, 3), "f") / 24
    model = parse_model("main (float[1,64,24,24] x) => (y) { y = Conv <pads=[1,1,1,1]> (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    save(model, tmp_path / "m.onnx")
    assert "launch winograd" in inspect(ferrule, tmp_path / "m.onnx", "--stage=plan")
    x = generator.standard_normal((1, 64, 24, 24), "f")
    x[0, 5, 7, 8] = x[0, 60, 23, 0] = outlier
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x[0], ((0,), (1,), (1,))), (3, 3), (1, 2)
    )
    want = np.einsum("chwij,ocij->ohw", windows.astype("d"), weights)[None].astype("f")
    np.save(tmp_path / "x.npy", x)
    flags = [f"--input=@{tmp_path}/x.npy", f"--output=@{tmp_path}/y.npy"]
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0
    got, is_touched = np.load(tmp_path / "y.npy"), ~(np.abs(windows) < 100).all((0, 3, 4))
    np.testing.assert_allclose(got[..., ~is_touched], want[..., ~is_touched], 1e-5, 1e-4)
    slack = 1e-6 * outlier if np.isfinite(outlier) else 0
    np.testing.assert_allclose(got[..., is_touched], want[..., is_touched], 1e-5, slack)


def test_an_outlier_under_taps_of_zero_spoils_nothing(ferrule, tmp_path):
    """A causal mask, as PixelCNN has, hides some of a tile's inputs from all of its results."""
    generator = np.random.default_rng(0)
    weights = generator.standard_normal((32, 32, 5, 5), "f") / 20
    weights[..., 3:, :] = weights[..., 2, 2:] = 0
    model = parse_model("main (float[1,32,36,36] x) => (y) { y = Conv (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    save(model, tmp_path / "m.onnx")
    target = "--target=x86-64-v3"
    assert "launch winograd" in inspect(ferrule, tmp_path / "m.onnx", "--stage=plan", target)
    x = generator.standard_normal((1, 32, 36, 36), "f")
    x[0, 0, [7, 14, 21, 28], [6, 13, 20, 27]] = 1e30
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype("d"), (5, 5), (1, 2))
    want = np.einsum("chwij,ocij->ohw", windows, weights)[None]
    np.save(tmp_path / "x.npy", x)
    flags = [f"--input=@{tmp_path}/x.npy", f"--output=@{tmp_path}/y.npy", target]
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0
    is_small = np.abs(want) < 100
    np.testing.assert_allclose(np.load(tmp_path / "y.npy")[is_small], want[is_small], 1e-5, 1e-4)


@pytest.mark.parametrize(
    ("channels", "window", "weight_zero"),
    [(113, (3, 3), 0), (456, (3, 3), 0), (200, (3, 3), 127), (384, (1, 5), 0), (64, (3, 1), -128)],
)
def test_integers_are_exact_in_winograds_way(ferrule, tmp_path, channels, window, weight_zero):
    """Some filters and pixels are as large as bytes allow, with equal or alternating signs."""
    generator = np.random.default_rng(0)
    x = generator.integers(0, 255, (1, channels, 30, 30), "u1", endpoint=True)
    x[..., :8, :] = 255
    x[..., 8:16, :] = 255 * (np.indices((8, 30)).sum(0) % 2)
    w = generator.integers(-128, 127, (64, channels, *window), "i1", endpoint=True)
    w[0], w[1], w[2] = -128, 127, np.where(np.indices(window).sum(0) % 2, -128, 127)
    model = parse_model(
        f"""main (uint8[1,{channels},30,30] x) => (y)
        <uint8 x0 = {{0}}, int8 w0 = {{{weight_zero}}}> {{ y = ConvInteger (x, w, x0, w0) }}"""
    )
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    save(model, tmp_path / "m.onnx")
    target = "--target=x86-64-v3"
    assert "launch winograd" in inspect(ferrule, tmp_path / "m.onnx", "--stage=plan", target)
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype("d"), window, (1, 2))
    want = np.tensordot(w.astype("d") - weight_zero, windows, ((1, 2, 3), (0, 3, 4)))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", want[None].astype("i4"))
    flags = [f"--input=@{tmp_path}/x.npy", f"--expected_output=@{tmp_path}/y.npy", target]
    assert ferrule("run", tmp_path / "m.onnx", *flags).returncode == 0


def written_as_ir(tile, ending="return %y"):
    """Three taps on 16 channels, with the transformed weights for an input."""
    return f"""ferrule ir 1
    function main(%x: f32[1,{2 * tile + 2},16], %t: f32[{tile + 2},1,16,16]) {{
      %one: f32[] = constant 1
      %w: f32[3,16,16] = view %one []
      %y: f32[1,{2 * tile},16] = conv %x, %w, %t tile=[{tile}] panel=16
      {ending}
    }}"""


@pytest.mark.parametrize("tile", [1, 3, 200])
def test_a_tile_with_no_transform_is_refused(ferrule, tile):
    process = ferrule("inspect", "-", "--stage=plan", input=written_as_ir(tile))
    assert process.returncode == 3
    assert "1, 4, 6 or 8 points" in process.stderr


def test_no_scale_is_folded_into_weights_that_are_already_transformed(ferrule):
    ending = """%three: f32[] = constant 3
      %scale: f32[1,8,16] = view %three []
      %z = mul %y, %scale
      return %z"""
    process = ferrule("inspect", "-", "--stage=scales", input=written_as_ir(4, ending))
    assert process.returncode == 0, process.stderr
    assert "= mul " in process.stdout
