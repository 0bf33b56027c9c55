"""linalg's ops with a body, against NumPy and PyTorch, and the kernels that they become."""

import functools

import numpy as np
import pytest
import torch
from linalg_cases import FORMS, SIZES, WITH_EMPTY, Case, check_cases, generic, kernels_of

NAN, INF = np.nan, np.inf
ROWS = [[1, 5, 5, 2], [3, NAN, 9, 1], [NAN] * 4, [-INF] * 4, [NAN, 2, 1, 0], [0, 1, 2, 3]]
MULTIPLY_ADD = """%t = arith.mulf %a, %b : f32
    %r = arith.addf %p, %t : f32
    linalg.yield %r : f32"""


def single(maps, ins, outs, body, expected, **options):
    """One linalg.generic, whose operands are the function's arguments."""
    types = [operand.split(": ")[1] for operand in outs.split(", ")]
    names = ", ".join(f"%y#{k}" for k in range(len(types)))
    text = generic(maps, ins, outs, body, f"%y:{len(types)}")
    return Case(
        f"{ins}, {outs}", f"{text} return {names} : {', '.join(types)}", expected, **options
    )


def along_rows(element, steps, combine, shape="nxm", **options):
    """`steps` makes %r of the element %a and the total %p, as `combine(total, element)` does."""
    return single(
        "i, j: i, j; i",
        f"%x: tensor<{shape}x{element}>",
        f"%o: tensor<{shape.split('x')[0]}x{element}>",
        f"{steps} : {element}\n linalg.yield %r : {element}",
        lambda x, o: functools.reduce(combine, x.T, o),
        **options,
    )


def with_nans(steps, combine):
    return along_rows(
        "f32", steps, combine, "6x4", given={"x": ROWS, "o": [0, 0, NAN, NAN, NAN, 9]}
    )


def argmax_by_steps(x, best, where):
    for j, column in enumerate(x.T):
        best, where = np.maximum(column, best), np.where(column > best, j, where)
    return best, where


def argmax(shape, **options):
    rows = shape.split("x")[0]
    return single(
        "i, j: i, j; i; i",
        f"%x: tensor<{shape}xf32>",
        f"%best: tensor<{rows}xf32>, %where: tensor<{rows}xi64>",
        """%j = linalg.index 1 : index
        %k = arith.index_cast %j : index to i64
        %top = arith.maximumf %a, %p : f32
        %wins = arith.cmpf ogt, %a, %p : f32
        %at = arith.select %wins, %k, %q : i64
        linalg.yield %top, %at : f32, i64""",
        argmax_by_steps,
        **options,
    )


def overlap_add(x, o):
    for i, j in np.ndindex(x.shape):
        o[2 * i + j] += x[i, j]
    return o


def collatz_steps(value):
    steps = 0
    while value > 1:
        value, steps = 3 * value + 1 if value % 2 else value // 2, steps + 1
    return steps


def rotate(x, angles, _):
    turned = (x[:, 0::2] + 1j * x[:, 1::2]).repeat(2, 1) * np.exp(1j * angles)
    return np.where(np.arange(8) % 2, turned.imag, turned.real).astype("f")


def convolve(x, w, o):
    image, weights = torch.from_numpy(x).permute(2, 0, 1), torch.from_numpy(w)
    return o + torch.conv2d(image, weights, stride=(2, 1), dilation=(1, 2)).numpy()[:, :3]


SOFTMAX = (
    """%lowest = arith.constant 0xFFC00000 : f32
    %zero = arith.constant 0.0 : f32
    %rows = tensor.empty() : tensor<5xf32>
    %start = linalg.fill ins(%lowest : f32) outs(%rows : tensor<5xf32>) -> tensor<5xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%rows : tensor<5xf32>) -> tensor<5xf32>
    %top = linalg.reduce { arith.maxnumf }
        ins(%x : tensor<5x37xf32>) outs(%start : tensor<5xf32>) dimensions = [1]
    """
    + generic(
        "i, j: i, j; i; i, j; i",
        "%x: tensor<5x37xf32>, %top: tensor<5xf32>",
        "%x: tensor<5x37xf32>, %zeros: tensor<5xf32>",
        """%d = arith.subf %a, %b : f32
        %e = math.exp %d : f32
        %s = arith.addf %e, %q : f32
        linalg.yield %e, %s : f32, f32""",
        "%both:2",
    )
    + """%sums = linalg.broadcast
        ins(%both#1 : tensor<5xf32>) outs(%x : tensor<5x37xf32>) dimensions = [1]
    %y = linalg.map { arith.divf }
        ins(%both#0, %sums : tensor<5x37xf32>, tensor<5x37xf32>) outs(%x : tensor<5x37xf32>)
    return %y : tensor<5x37xf32>"""
)

CASES = {
    "transposed_in_place": single(
        "i, j: j; ; j, i",
        "%x: tensor<nxf32>, %s: f32",
        "%o: tensor<nxmxf32>",
        MULTIPLY_ADD,
        lambda x, s, o: o + x[:, None] * s,
        sizes=WITH_EMPTY,
    ),
    "sum": along_rows("f32", "%r = arith.addf %a, %p", np.add, sizes=WITH_EMPTY),
    "product": along_rows("i32", "%r = arith.muli %p, %a", np.multiply),
    "any": along_rows("i1", "%r = arith.ori %p, %a", np.logical_or),
    "parity": along_rows("i1", "%r = arith.addi %p, %a", np.logical_xor),
    "unsigned_maximum": along_rows(
        "i8", "%r = arith.maxui %a, %p", lambda p, a: np.maximum(p.view("B"), a.view("B")).view("b")
    ),
    "chosen_minimum": along_rows(
        "i32", "%c = arith.cmpi sgt, %p, %a : i32\n %r = arith.select %c, %a, %p", np.minimum
    ),
    "maximum": with_nans("%r = arith.maximumf %a, %p", np.maximum),
    "least_number": with_nans("%r = arith.minnumf %a, %p", np.fmin),
    "chosen_maximum": with_nans(
        "%c = arith.cmpf ogt, %a, %p : f32\n %r = arith.select %c, %a, %p",
        lambda p, a: np.where(a > p, a, p),
    ),
    "alternating_sum": along_rows(
        "f32", "%r = arith.subf %a, %p", lambda p, a: a - p, sizes=WITH_EMPTY
    ),
    "last_written": along_rows("f32", "%r = arith.negf %a", lambda _, a: -a, sizes=WITH_EMPTY),
    "argmax": argmax("nxm", sizes=WITH_EMPTY),
    "argmax_with_ties_and_nans": argmax("6x4", given={"x": ROWS, "best": [-INF] * 6}),
    "horner_over_two_loops": single(
        "i, j, k: i, j, k; 0, j",
        "%x: tensor<nx3xmxi64>",
        "%o: tensor<1x3xi64>",
        """%three = arith.constant 3 : i64
        %t = arith.muli %p, %three : i64
        %r = arith.addi %t, %a : i64
        linalg.yield %r : i64""",
        lambda x, o: functools.reduce(lambda p, a: 3 * p + a, x.swapaxes(1, 2).reshape(-1, 3), o),
    ),
    "overlapping_outputs": single(
        "i, j: i, j; 2 * i + j",
        "%x: tensor<4x3xf32>",
        "%o: tensor<9xf32>",
        "%r = arith.addf %a, %p : f32\n linalg.yield %r : f32",
        overlap_add,
    ),
    "contraction": single(
        "b, i, j, k, l: l, b, j, k; i, k, b, l; b, i, j",
        "%x: tensor<3x2xmx5xf32>, %w: tensor<nx5x2x3xf32>",
        "%o: tensor<2xnxmxf32>",
        MULTIPLY_ADD,
        lambda x, w, o: o + np.einsum("lbjk,ikbl->bij", x, w),
        sizes=WITH_EMPTY,
    ),
    "dequantised_matmul": single(
        "i, j, g, k: i, g, k; j, g, k; j, g; i, j",
        "%x: tensor<nx2x8xf32>, %w: tensor<5x2x8xi8>, %s: tensor<5x2xf32>",
        "%o: tensor<nx5xf32>",
        """%real = arith.uitofp %b : i8 to f32
        %weight = arith.mulf %real, %c : f32
        %t = arith.mulf %a, %weight : f32
        %r = arith.addf %t, %p : f32
        linalg.yield %r : f32""",
        lambda x, w, s, o: o + np.einsum("igk,jgk,jg->ij", x, w.view("B").astype("f"), s),
        given={"s": np.linspace(0.001, 0.01, 10)},
    ),
    "convolution": single(
        "f, h, w, c, u, v: 2 * h + u, w + 2 * v, c; f, c, u, v; f, h, w",
        "%x: tensor<9x8x3xf32>, %w: tensor<4x3x3x2xf32>",
        "%o: tensor<4x3x6xf32>",
        MULTIPLY_ADD,
        convolve,
    ),
    "softmax": Case("%x: tensor<5x37xf32>", SOFTMAX, lambda x: torch.tensor(x).softmax(1).numpy()),
    "rotary_embedding": Case(
        "%x: tensor<nx8xf32>, %angles: tensor<nx8xf32>, %o: tensor<nx8xf32>",
        generic(
            "i, j: i, j; i, j",
            "%angles: tensor<nx8xf32>",
            "%o: tensor<nx8xf32>",
            """%c1 = arith.constant 1 : index
            %c2 = arith.constant 2 : index
            %i = linalg.index 0 : index
            %j = linalg.index 1 : index
            %pair = arith.divui %j, %c2 : index
            %first = arith.muli %pair, %c2 : index
            %second = arith.addi %first, %c1 : index
            %real = tensor.extract %x[%i, %first] : tensor<nx8xf32>
            %imaginary = tensor.extract %x[%i, %second] : tensor<nx8xf32>
            %is_first = arith.cmpi eq, %j, %first : index
            %negated = arith.negf %imaginary : f32
            %own = arith.select %is_first, %real, %imaginary : f32
            %other = arith.select %is_first, %negated, %real : f32
            %cos = math.cos %a : f32
            %sin = math.sin %a : f32
            %t = arith.mulf %other, %sin : f32
            %r = math.fma %own, %cos, %t : f32
            linalg.yield %r : f32""",
        )
        + "return %y : tensor<nx8xf32>",
        rotate,
    ),
    "guarded_lookup": Case(
        "%keys: tensor<5xi32>, %table: tensor<3xi32>",
        """%y = linalg.map ins(%keys : tensor<5xi32>) outs(%keys : tensor<5xi32>)
        (%key: i32) {
          %zero = arith.constant 0 : i32
          %is_known = arith.cmpi sgt, %key, %zero : i32
          %r = scf.if %is_known -> (i32) {
            cf.assert %is_known, "a key is known"
            %at = arith.index_cast %key : i32 to index
            %found = tensor.extract %table[%at] : tensor<3xi32>
            %quotient = arith.divsi %found, %key : i32
            scf.yield %quotient : i32
          } else {
            scf.yield %key : i32
          }
          linalg.yield %r : i32
        }
        return %y : tensor<5xi32>""",
        lambda *_: np.array([15, -9, 0, 20, -1], "i"),
        {"keys": [2, -9, 0, 1, -1], "table": [10, 20, 30]},
        is_current=False,
    ),
    "loop_of_own_length": Case(
        "%x: tensor<nxf32>",
        generic(
            "i: i",
            "",
            "%x: tensor<nxf32>",
            """%c0 = arith.constant 0 : index
            %c2 = arith.constant 2 : index
            %zero = arith.constant 0.0 : f32
            %i = linalg.index 0 : index
            %r = scf.for %j = %c0 to %i step %c2 iter_args(%sum = %zero) -> (f32) {
              %e = tensor.extract %x[%j] : tensor<nxf32>
              %next = arith.addf %sum, %e : f32
              scf.yield %next : f32
            }
            linalg.yield %r : f32""",
        )
        + "return %y : tensor<nxf32>",
        lambda x: np.array([x[:i:2].sum() for i in range(len(x))], "f"),
        sizes=(*SIZES, {"n": 0}),
    ),
    "while_at_each_point": single(
        "i: i; i",
        "%x: tensor<nxi32>",
        "%o: tensor<nxi32>",
        """%c0 = arith.constant 0 : i32
        %c1 = arith.constant 1 : i32
        %c3 = arith.constant 3 : i32
        %r:2 = scf.while (%v = %a, %steps = %c0) : (i32, i32) -> (i32, i32) {
          %goes_on = arith.cmpi sgt, %v, %c1 : i32
          scf.condition(%goes_on) %v, %steps : i32, i32
        } do {
        ^bb0(%v: i32, %steps: i32):
          %is_odd = arith.trunci %v : i32 to i1
          %half = arith.shrsi %v, %c1 : i32
          %triple = arith.muli %v, %c3 : i32
          %more = arith.addi %triple, %c1 overflow<nsw> : i32
          %next = arith.select %is_odd, %more, %half : i32
          %count = arith.addi %steps, %c1 : i32
          scf.yield %next, %count : i32, i32
        }
        linalg.yield %r#1 : i32""",
        lambda x, _: np.array([collatz_steps(int(value)) for value in x], "i"),
    ),
    "reduce_with_a_body": Case(
        "%x: tensor<nx3xmxf32>, %o: tensor<3xf32>",
        """%y = linalg.reduce ins(%x : tensor<nx3xmxf32>) outs(%o : tensor<3xf32>)
          dimensions = [0, 2] (%a: f32, %p: f32) {
            %square = arith.mulf %a, %a : f32
            %r = arith.addf %square, %p : f32
            linalg.yield %r : f32
          }
        return %y : tensor<3xf32>""",
        lambda x, o: o + (x * x).sum((0, 2)),
    ),
    "written_in_generic_form": Case(
        "%x: tensor<2x3xf32>, %o: tensor<2xf32>",
        """%y = "linalg.generic"(%x, %o) <{
            indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
            iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>],
            operandSegmentSizes = array<i32: 1, 1>}> ({
          ^bb0(%a: f32, %p: f32):
            %c = "arith.cmpf"(%a, %p) <{predicate = 4 : i64}> : (f32, f32) -> i1
            %r = "arith.select"(%c, %a, %p) : (i1, f32, f32) -> f32
            "linalg.yield"(%r) : (f32) -> ()
          }) : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
        return %y : tensor<2xf32>""",
        lambda x, o: np.minimum(x.min(1), o),
    ),
}


@pytest.mark.parametrize(("form", "device"), FORMS)
def test_ops_with_a_body(ferrule, tmp_path, form, device):
    check_cases(ferrule, tmp_path, CASES, form, device)


@pytest.mark.parametrize("name", ["contraction", "dequantised_matmul", "convolution"])
def test_a_sum_of_products_becomes_a_matmul(ferrule, tmp_path, name):
    assert kernels_of(ferrule, tmp_path, CASES[name].text()).count("matmul") == 1


@pytest.mark.parametrize("name", ["softmax", "rotary_embedding"])
def test_becomes_one_kernel(ferrule, tmp_path, name):
    assert len(kernels_of(ferrule, tmp_path, CASES[name].text())) == 1


@pytest.mark.parametrize(("name", "loops"), [("argmax", False), ("alternating_sum", True)])
def test_only_an_unknown_combiner_needs_a_loop(ferrule, tmp_path, name, loops):
    (tmp_path / "model.mlir").write_text(CASES[name].text())
    process = ferrule("inspect", "--stage=fold", tmp_path / "model.mlir")
    assert process.returncode == 0, process.stderr
    assert (" while " in process.stdout) == loops
