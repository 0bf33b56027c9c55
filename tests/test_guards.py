"""What fails at run time names the model's op, and the next call on the same context is right."""

import numpy as np
import onnxruntime
import pytest
from onnx_cases import parse_model

import ferrule

X = np.arange(12, dtype=np.float32).reshape(4, 3)
HUGE = 1 << 21  # on each of two axes, more than any machine has

INDEX, DIVISION, MEMORY = "out of range", "division by zero", "out of memory"

# Each is a body over `x` and the integers `k`, good and bad values of those, the op and the cause.
CASES = {
    "a gather": ("y = Gather(x, k)", [3, -4], [0, 4], "Gather", INDEX),
    "a gather from before the start": ("y = Gather(x, k)", [3, -4], [-5, 0], "Gather", INDEX),
    "a gather that is summed": ("g = Gather(x, k) y = ReduceSum(g)", [0], [4], "Gather", INDEX),
    "a gather that is multiplied": (
        "g = Gather(x, k) t = Transpose(x) y = MatMul(g, t)",
        [0, 1],
        [0, 1 << 40],
        "Gather",
        INDEX,
    ),
    "a gather whose bad row is sliced away": (
        "g = Gather(x, k) e = Neg(g) y = Slice(e, zero, one, zero)",
        [1, 2],
        [1, 9],
        "Gather",
        INDEX,
    ),
    "a gather whose bad row is stepped over": (
        "g = Gather(x, k) t = Transpose(g) y = Slice(t, zero, many, one, two)",
        [1, 2, 3],
        [1, 9, 3],
        "Gather",
        INDEX,
    ),
    "a scatter": (
        "i = Unsqueeze(k, one) g = Slice(x, zero, two) y = ScatterND(x, i, g)",
        [3, 2],
        [3, 4],
        "ScatterND",
        INDEX,
    ),
    "a division": ("q = Div(many, k) y = Cast<to=1>(q)", [7, -1], [7, 0], "Div", DIVISION),
    "a remainder": ("q = Mod(many, k) y = Cast<to=1>(q)", [7, -1], [0, 7], "Mod", DIVISION),
    "a division that is sliced away": (
        "q = Div(many, k) f = Cast<to=1>(q) y = Slice(f, zero, one)",
        [7, -1],
        [7, 0],
        "Div",
        DIVISION,
    ),
    "a division of sizes": (
        "s = Shape(k) d = Sub(s, one) q = Div(two, d) y = ConstantOfShape(q)",
        [0, 0],
        [0],
        "Div",
        DIVISION,
    ),
    "a broadcast": ("f = Cast<to=1>(k) y = Add(x, f)", [1, 2, 3], [1, 2], "Add", "broadcast"),
    "a product": ("f = Cast<to=1>(k) y = MatMul(x, f)", [1, 2, 3], [1, 2], "MatMul", "3"),
    "a reshape": (
        "s = Slice(k, zero, two) p = Reshape(s, two) y = Reshape(x, p)",
        [6, 2],
        [5, 2],
        "Reshape",
        "12",
    ),
    "a result that is too large": (
        "p = Reshape(k, two) g = Gather(x, zero) m = ReduceMax(g) y = Expand(m, p)",
        [2, 3],
        [HUGE, HUGE],
        "Expand",
        MEMORY,
    ),
    "a temporary that is too large": (
        "p = Reshape(k, two) m = ReduceMax(x) e = Expand(m, p) c = CumSum(e, one) y = ReduceMax(c)",
        [2, 3],
        [HUGE, HUGE],
        "CumSum",
        MEMORY,
    ),
}


def model_of(body):
    weights = "zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] many = {100}"
    model = parse_model(
        f"main (float[4,3] x, int64[n] k) => (float[] y) <int64[1] {weights}> {{ {body} }}"
    )
    for number, node in enumerate(model.graph.node):
        node.name = f"{number}_{node.op_type}"
    return model.SerializeToString()


@pytest.mark.parametrize("name", CASES)
def test_failure_names_its_op_and_leaves_the_context_usable(name):
    body, good, bad, op, cause = CASES[name]
    model = model_of(body)
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": X, "k": np.array(good)})
    module = ferrule.compile(model, threads=2)
    for _ in range(2):
        np.testing.assert_array_equal(module(X, np.array(good)), expected)
        with pytest.raises((ferrule.Error, MemoryError)) as failure:
            module(X, np.array(bad))
        assert f"_{op}'" in str(failure.value)
        assert cause in str(failure.value)


def test_static_temporaries_that_are_too_large_name_their_op():
    shape = f"p = Constant<value_ints=[{HUGE}, {HUGE}]>()"
    body = f"{shape} m = ReduceMax(x) e = Expand(m, p) c = CumSum(e, one) y = ReduceMax(c)"
    module = ferrule.compile(model_of(body))
    with pytest.raises((ferrule.Error, MemoryError), match=r"(?s)out of memory.*CumSum"):
        module(X, np.array([0]))


def test_a_slice_across_the_indices_still_joins_the_gather(ferrule, tmp_path):
    (tmp_path / "m").write_bytes(model_of("g = Gather(x, k) y = Slice(g, zero, one, one)"))
    kernels = ferrule("inspect", tmp_path / "m", "--stage=kernels").stdout
    assert "kernel gather" in kernels
    assert "output f32[n,3]" not in kernels
