"""The zoo's own checks, and small forms of what its models need. `make zoo` runs the models."""

import numpy as np
import pytest
import torch
from onnx_rows import assert_matches as assert_row_matches
from onnx_rows import row
from pt2_cases import assert_matches, export, write_case

from zoo.cases import ExportError
from zoo.export import Exporter
from zoo.model import Model, at, floats


def test_a_wrong_result_fails_its_case(ferrule, tmp_path):
    model = Model(lambda: torch.nn.Linear(3, 4), (floats("batch", 3),), at("batch", (2,), (1,)))
    Exporter("linear", model).write("pt2", tmp_path)
    assert ferrule("test", tmp_path).returncode == 0
    expected = tmp_path / "expected_output_1_0.npy"
    np.save(expected, np.load(expected) * np.float32(1.001))
    assert ferrule("test", tmp_path).returncode == 1


def test_a_model_that_barely_heeds_its_input_is_not_exported():
    deaf = Model(torch.nn.Identity, (floats(2, 3),), call=lambda _, x: 1 + x / 1000)
    with pytest.raises(ExportError, match="other inputs move result 0"):
        Exporter("deaf", deaf)


def test_grouped_product_with_empty_groups(ferrule, tmp_path):
    def model(rows, matrices, ends):
        """PyTorch traces it only in bf16, where products of small whole numbers are exact."""
        rows, matrices = rows.round().bfloat16(), matrices.round().bfloat16()
        return torch._grouped_mm(rows, matrices.mT, ends).float()

    torch.manual_seed(0)
    runs = [
        [torch.randn(ends[-1], 8), torch.randn(4, 16, 8), torch.tensor(ends, dtype=torch.int32)]
        for ends in ([2, 5, 6, 9], [0, 0, 7, 7], [1, 1, 1, 30])
    ]
    program = export(model, runs[0], [{0: torch.export.Dim.DYNAMIC}, None, None])
    assert_matches(ferrule, write_case(tmp_path / "case", program, model, runs))


def test_products_over_a_size_with_many_cases_pass_the_checker(ferrule, tmp_path):
    """The middle rows of a table of relative positions, after two strided convolutions."""
    body = """
        once = Conv <strides=[5]> (x, w)  count = Shape <start=2> (once)
        flat = Concat <axis=0> (one, one, count)  again = Reshape (once, flat)
        twice = Conv <strides=[2]> (again, w)  length = Shape <start=2> (twice)
        first = Sub (middle, length)  end = Add (middle, length)
        rows = Slice (table, first, end)  keys = MatMul (rows, projection)
        turned = Transpose (keys)  y = MatMul (queries, turned)"""
    inputs = "float[1,1,n] x, float[1,1,10] w, float[255,8] table, float[8,24] projection"
    weights = "int64[1] one = {1}, int64[1] middle = {128}"
    sizes = [{"n": 60}, {"n": 400}, {"n": 2000}]
    graph = row(f"{inputs}, float[5,24] queries", body, sizes=sizes, weights=weights)
    assert_row_matches(ferrule, tmp_path / "case", graph)


STRIDED = """
    maps = Conv <strides=[8], pads=[1,1]> (x, w)  n = Shape <start=2> (x)
    before = Sub (n, one)  steps = Div (before, eight)  length = Add (steps, one)
    shape = Concat <axis=0> (one, rest, length)  y = Reshape (maps, shape)"""
STRIDED_ROW = row(
    "float[1,2,n] x, float[6,2,3] w",
    STRIDED,
    weights="int64[1] one = {1}, int64[1] eight = {8}, int64[1] rest = {-1}",
    sizes=[{"n": 1}, {"n": 8}, {"n": 41}],
)


def test_an_exporters_formula_for_a_size_is_found_equal_to_ours(ferrule, tmp_path):
    """The two differ only for an empty input, which the convolution refuses."""
    assert_row_matches(ferrule, tmp_path / "case", STRIDED_ROW)
    text = ferrule("inspect", tmp_path / "case" / "model.onnx", "--stage=import").stdout
    assert "symbol n in [1, " in text and "guard" not in text
    (tmp_path / "model.txt").write_text(text)
    for model in tmp_path / "case" / "model.onnx", tmp_path / "model.txt":
        for device in "cpu", "reference":
            inputs = ["--input=1x2x0xf32", "--input=6x2x3xf32"]
            process = ferrule("run", model, f"--device={device}", *inputs)
            assert process.returncode == 2
            assert "the size n is 0, but the model needs 1 or more" in process.stderr


def test_a_guard_in_a_branch_sets_no_least_size(ferrule, tmp_path):
    body = """n = Size (x)  is_long = Greater (n, two)
        y = If (is_long) <then_branch = long () => (float[] a) { a = Conv (x, w) },
                          else_branch = short () => (float[] b) { b = Neg (x) }>"""
    sizes = [{"n": 0}, {"n": 2}, {"n": 9}]
    graph = row("float[1,1,n] x, float[1,1,3] w", body, weights="int64 two = {2}", sizes=sizes)
    assert_row_matches(ferrule, tmp_path / "case", graph)


def test_a_size_that_is_a_quotient_of_two_others_is_cut_into_tasks(ferrule, tmp_path):
    body = """m = Shape (like)  shape = Concat <axis=0> (m, rest)
        rows = Reshape (x, shape)  turned = Transpose (rows)  y = Exp (turned)"""
    sizes = [{"n": 12, "m": 3}, {"n": 7000, "m": 7}]
    graph = row("float[n] x, float[m] like", body, weights="int64[1] rest = {-1}", sizes=sizes)
    assert_row_matches(ferrule, tmp_path / "case", graph)


def test_a_size_padded_to_whole_windows_is_a_multiple(ferrule, tmp_path):
    body = """n = Shape (x)  over = Mod (n, seven)  short = Sub (seven, over)
        after = Mod (short, seven)  pads = Concat <axis=0> (zero, after)  padded = Pad (x, pads)
        shape = Concat <axis=0> (rest, seven)  y = Reshape (padded, shape)"""
    weights = "int64[1] seven = {7}, int64[1] zero = {0}, int64[1] rest = {-1}"
    graph = row("float[n] x", body, weights=weights, sizes=[{"n": n} for n in (1, 7, 15)])
    assert_row_matches(ferrule, tmp_path / "case", graph)
    text = ferrule("inspect", tmp_path / "case" / "model.onnx", "--stage=import").stdout
    assert "f32[div(n + 6, 7),7]" in text and "guard" not in text


def test_a_third_of_an_even_size_is_cut_into_tasks(ferrule, tmp_path):
    body = """n = Shape (x)  half = Div (n, two)  even = Mul (half, two)  third = Div (even, three)
        part = Slice (x, zero, third)  y = Exp (part)"""
    weights = "int64[1] zero = {0}, int64[1] two = {2}, int64[1] three = {3}"
    graph = row("float[n] x", body, weights=weights, sizes=[{"n": 9}, {"n": 24579}])
    assert_row_matches(ferrule, tmp_path / "case", graph)


def test_a_product_sums_over_a_size_whose_heaviest_term_is_negative(ferrule, tmp_path):
    body = """twice = Tile (x, repeats)  n = Shape <end=1> (twice)  end = Min (n, ten)
        part = Slice (twice, one, end)
        rows = Concat <axis=0> (twice, part)  turned = Transpose (rows)
        y = MatMul (turned, rows)"""
    weights = "int64[2] repeats = {2,1}, int64[1] one = {1}, int64[1] ten = {10}"
    assert_row_matches(ferrule, tmp_path / "case", row("float[n,m] x", body, weights=weights))


def test_pieces_of_a_concatenation_whose_sizes_share_a_symbol(ferrule, tmp_path):
    body = """large = ConvTranspose <strides=[2,2], pads=[1,1,1,1]> (x, w)
        m = Shape <start=3> (x)  part = Slice (large, one, m, two)  kept = Relu (part)
        y = Concat <axis=2> (large, kept)"""
    weights = "int64[1] one = {1}, int64[1] two = {2}"
    graph = row("float[2,3,n,m] x, float[3,8,4,3] w", body, weights=weights)
    assert_row_matches(ferrule, tmp_path / "case", graph)


def test_attention_over_a_tangled_length_passes_the_checker(ferrule, tmp_path):
    body = """
        tail = Slice (x, back, end, one)  twice = Concat <axis=1> (tail, tail)
        turned = Transpose <perm=[0,2,1]> (twice)  scores = MatMul (twice, turned)
        weights = Softmax (scores)  y = MatMul (weights, twice)"""
    weights = "int64[1] back = {-7}, int64[1] end = {9223372036854775807}, int64[1] one = {1}"
    sizes = [{"n": 1, "m": 5}, {"n": 7, "m": 1}, {"n": 30, "m": 20}]
    graph = row("float[2,n,m] x", body, sizes=sizes, weights=weights)
    assert_row_matches(ferrule, tmp_path / "case", graph)
