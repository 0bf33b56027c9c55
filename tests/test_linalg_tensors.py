"""The tensor, flow.tensor and scf ops, and scan, sort, scatter and attention, against NumPy and
PyTorch."""

import itertools

import numpy as np
import pytest
import torch
from linalg_cases import FORMS, WITH_EMPTY, Case, check_cases, kernels_of

SIZES_OF_X = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %n = tensor.dim %x, %c0 : tensor<nxmxf32>
    %m = tensor.dim %x, %c1 : tensor<nxmxf32>
"""


def on_matrix(body, expected, more="", **options):
    return Case("%x: tensor<nxmxf32>" + more, SIZES_OF_X + body, expected, **options)


def changed(x, place, value):
    x = x.copy()
    x[place] = value
    return x


def extension(dialect, op, settings, operands, results, element, steps):
    """An op whose body makes %r of %a and %b."""
    return f"""%y:{results.count(",") + 1} = {dialect}.{op} {settings} {operands} {{
        ^bb0(%a: {element}, %b: {element}):
          %r = {steps} : {element}
          {dialect}.yield %r : {element}
        }} -> {results}
    """


def scan(dialect, inclusive, steps, combine):
    types = "tensor<nxmxi32>, tensor<nxi32>"
    operands = f"ins(%x : tensor<nxmxi32>) outs(%x, %start : {types})"
    settings = f"dimension(1) inclusive({str(inclusive).lower()})"

    def expected(x, start):
        terms = x.T if inclusive else [start, *x.T[:-1]]
        running = np.stack(list(itertools.accumulate(terms, combine)), 1)
        return running, running[:, -1]

    body = extension(dialect, "scan", settings, operands, types, "i32", steps)
    body += f"return %y#0, %y#1 : {types}"
    arguments = "%x: tensor<nxmxi32>, %start: tensor<nxi32>"
    return Case(arguments, body, expected, is_current=dialect != "tm_tensor")


def scatter(dialect, steps, combine, rows, unique="false"):
    is_iree = dialect == "iree_linalg_ext"
    updates = "tensor<3xnxf32>" if is_iree else "tensor<3x1xnxf32>"
    settings = "dimension_map = [0]" if is_iree else "{dimension_map = array<i64: 0>}"
    settings += f" unique_indices({unique})"
    operands = f"ins(%u, %i : {updates}, tensor<3x1xi32>) outs(%x : tensor<4xnxf32>)"

    def expected(u, i, x):
        for update, row in zip(u, i[:, 0], strict=True):
            x[row] = combine(update, x[row])
        return x

    body = extension(dialect, "scatter", settings, operands, "tensor<4xnxf32>", "f32", steps)
    arguments = f"%u: {updates}, %i: tensor<3x1xi32>, %x: tensor<4xnxf32>"
    body += "return %y : tensor<4xnxf32>"
    return Case(arguments, body, expected, {"i": rows}, is_current=is_iree)


def sort(dialect, test, sign, has_inputs):
    types = "tensor<nxmxi32>, tensor<nxmxf32>"
    inputs = f"ins(%keys, %x : {types})" if has_inputs else ""
    body = f"""%sixteens = arith.constant 4 : i32
        %y:2 = {dialect}.sort dimension(0) {inputs} outs(%keys, %x : {types}) {{
        ^bb0(%a: i32, %b: i32, %c: f32, %d: f32):
          %left = arith.shrsi %a, %sixteens : i32
          %right = arith.shrsi %b, %sixteens : i32
          %r = arith.cmpi {test}, %left, %right : i32
          {dialect}.yield %r : i1
        }} -> {types}
        return %y#0, %y#1 : {types}"""

    def expected(keys, x):
        order = np.argsort(sign * (keys >> 4), axis=0, kind="stable")
        return np.take_along_axis(keys, order, 0), np.take_along_axis(x, order, 0)

    arguments = "%keys: tensor<nxmxi32>, %x: tensor<nxmxf32>"
    sizes = (*WITH_EMPTY, {"n": 131, "m": 3})
    return Case(arguments, body, expected, sizes=sizes, is_current=has_inputs)


def attend(q, k, v, mask, scale=None):
    q, k, v, mask = (torch.from_numpy(x) for x in (q, k, v, mask))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=scale).numpy()


def halve_until_small(x):
    while abs(x[0]) > 0.01:
        x = x * np.float32(0.5)
    return x


CASES = {
    "regrouped": on_matrix(
        """%0 = tensor.collapse_shape %x [[0, 1]] : tensor<nxmxf32> into tensor<nxf32>
        %1 = tensor.expand_shape %0 [[0, 1, 2]] output_shape [%m, 1, %n]
            : tensor<nxf32> into tensor<nx1xmxf32>
        %sizes = tensor.from_elements %m, %n : tensor<2xindex>
        %2 = tensor.reshape %x(%sizes) : (tensor<nxmxf32>, tensor<2xindex>) -> tensor<nxmxf32>
        %3 = flow.tensor.reshape %x : tensor<nxmxf32>{%n, %m} -> tensor<nxmxf32>{%m, %n}
        return %1, %2, %3 : tensor<nx1xmxf32>, tensor<nxmxf32>, tensor<nxmxf32>""",
        lambda x: (x.reshape(x.T.shape)[:, None], x.reshape(x.T.shape), x.reshape(x.T.shape)),
        sizes=WITH_EMPTY,
    ),
    "expanded_without_sizes": Case(
        "%x: tensor<nxf32>",
        """%y = tensor.expand_shape %x [[0, 1]] : tensor<nxf32> into tensor<nx3xf32>
        return %y : tensor<nx3xf32>""",
        lambda x: x.reshape(-1, 3),
        sizes=({"n": 3}, {"n": 12}),
        is_current=False,
    ),
    "slices": Case(
        "%x: tensor<5x1x6xf32>, %u: tensor<2x3xf32>, %at: index",
        """%0 = tensor.extract_slice %x[%at, 0, 1] [1, 1, 3] [1, 1, 2]
            : tensor<5x1x6xf32> to tensor<1x3xf32>
        %1 = tensor.insert_slice %u into %x[%at, 0, 0] [2, 1, 3] [1, 1, 2]
            : tensor<2x3xf32> into tensor<5x1x6xf32>
        %2 = tensor.insert_slice %0 into %u[1, 0] [1, 3] [1, 1]
            : tensor<1x3xf32> into tensor<2x3xf32>
        %ones = arith.constant dense<1.0> : tensor<4x4xf32>
        %3 = tensor.insert_slice %u into %ones[1, 1] [2, 3] [1, 1]
            : tensor<2x3xf32> into tensor<4x4xf32>
        return %0, %1, %2, %3
            : tensor<1x3xf32>, tensor<5x1x6xf32>, tensor<2x3xf32>, tensor<4x4xf32>""",
        lambda x, u, at: (
            x[at, :, 1::2],
            changed(x, np.s_[at : at + 2, 0, ::2], u),
            changed(u, 1, x[at, 0, 1::2]),
            np.pad(u, ((1, 1), (1, 0)), constant_values=1),
        ),
        {"at": 2},
    ),
    "second_row_replaced": on_matrix(
        """%row = tensor.extract_slice %x[0, 0] [1, %m] [1, 1] : tensor<nxmxf32> to tensor<mxf32>
        %y = tensor.insert_slice %row into %x[1, 0] [1, %m] [1, 1]
            : tensor<mxf32> into tensor<nxmxf32>
        return %y : tensor<nxmxf32>""",
        lambda x: changed(x, 1, x[0]),
        sizes=({"n": 2, "m": 3}, {"n": 5, "m": 9}),
    ),
    "elements": on_matrix(
        """%last = arith.subi %n, %c1 : index
        %e = tensor.extract %x[%last, %c0] : tensor<nxmxf32>
        %0 = tensor.insert %e into %x[%c0, %c0] : tensor<nxmxf32>
        %1 = tensor.splat %e[%m] : tensor<2xmxf32>
        %2 = tensor.concat dim(0) %0, %1 : (tensor<nxmxf32>, tensor<2xmxf32>) -> tensor<nxmxf32>
        %rank = tensor.rank %x : tensor<nxmxf32>
        return %2, %rank : tensor<nxmxf32>, index""",
        lambda x: (
            np.pad(changed(x, (0, 0), x[-1, 0]), ((0, 2), (0, 0)), constant_values=x[-1, 0]),
            2,
        ),
    ),
    "padded_and_generated": on_matrix(
        """%0 = tensor.pad %x low[%m, 0] high[1, 2] {
        ^bb0(%i: index, %j: index):
          tensor.yield %s : f32
        } : tensor<nxmxf32> to tensor<nxmxf32>
        %1 = tensor.pad %x nofold low[0, 1] high[0, 0] {
        ^bb0(%i: index, %j: index):
          %first = tensor.extract %x[%i, %c0] : tensor<nxmxf32>
          tensor.yield %first : f32
        } : tensor<nxmxf32> to tensor<nxmxf32>
        %2 = tensor.generate %m {
        ^bb0(%i: index):
          %square = arith.muli %i, %i : index
          tensor.yield %square : index
        } : tensor<nxindex>
        return %0, %1, %2 : tensor<nxmxf32>, tensor<nxmxf32>, tensor<nxindex>""",
        lambda x, s: (
            np.pad(x, ((x.shape[1], 1), (0, 2)), constant_values=s),
            np.pad(x, ((0, 0), (1, 0)), "edge"),
            np.arange(x.shape[1]) ** 2,
        ),
        ", %s: f32",
    ),
    "flow": on_matrix(
        """%last = arith.subi %n, %c1 : index
        %moved = flow.tensor.transfer %x : tensor<nxmxf32>{%n, %m} to #hal.device.promise<@one>
        %kept = util.optimization_barrier %moved : tensor<nxmxf32>
        %row = flow.tensor.slice %kept[%last, %c0 for %c1, %m]
            : tensor<nxmxf32>{%n, %m} -> tensor<1xmxf32>{%m}
        %e = flow.tensor.load %row[%c0, %c0] : tensor<1xmxf32>{%m}
        %all = flow.tensor.splat %e : tensor<3xmxf32>{%m}
        %0 = flow.tensor.update %row, %all[%c1, %c0]
            : tensor<1xmxf32>{%m} -> %all as tensor<3xmxf32>{%m}
        %1 = flow.tensor.store %e, %x[%c0, %c0] : tensor<nxmxf32>{%n, %m}
        %2 = flow.tensor.bitcast %x : tensor<nxmxf32>{%n, %m} -> tensor<nxmxi32>{%n, %m}
        %3 = flow.tensor.constant dense<[1, 2]> : tensor<2xi64>
        return %0, %1, %2, %3 : tensor<3xmxf32>, tensor<nxmxf32>, tensor<nxmxi32>, tensor<2xi64>""",
        lambda x: (
            changed(np.full((3, x.shape[1]), x[-1, 0]), 1, x[-1]),
            changed(x, (0, 0), x[-1, 0]),
            x.view("i"),
            np.array([1, 2]),
        ),
    ),
    "for_every_other_row": on_matrix(
        """%y = scf.for %i = %c1 to %n step %c2 iter_args(%rows = %x) -> (tensor<nxmxf32>) {
          %row = tensor.extract_slice %x[%i, 0] [1, %m] [1, 1] : tensor<nxmxf32> to tensor<mxf32>
          %negated = arith.negf %row : tensor<mxf32>
          %next = tensor.insert_slice %negated into %rows[%i, 0] [1, %m] [1, 1]
              : tensor<mxf32> into tensor<nxmxf32>
          scf.yield %next : tensor<nxmxf32>
        }
        return %y : tensor<nxmxf32>""",
        lambda x: changed(x, np.s_[1::2], -x[1::2]),
        sizes=WITH_EMPTY,
    ),
    "forall_tiles": on_matrix(
        """%y = scf.forall (%i, %j) = (0, 0) to (%n, %m) step (4, 1) shared_outs(%o = %x)
            -> (tensor<nxmxf32>) {
          %rows = affine.min affine_map<(i)[s] -> (s - i, 4)>(%i)[%n]
          %tile = tensor.extract_slice %o[%i, %j] [%rows, 1] [1, 1]
              : tensor<nxmxf32> to tensor<nxf32>
          %doubled = arith.addf %tile, %tile : tensor<nxf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %doubled into %o[%i, %j] [%rows, 1] [1, 1]
                : tensor<nxf32> into tensor<nxmxf32>
          }
        }
        return %y : tensor<nxmxf32>""",
        lambda x: 2 * x,
    ),
    "if_on_sizes": on_matrix(
        """%is_tall = arith.cmpi sgt, %n, %m : index
        scf.if %is_tall {
          cf.assert %is_tall, "only a branch that is taken asserts"
        }
        %y = scf.if %is_tall -> (tensor<nxmxf32>) {
          %top = tensor.extract_slice %x[1, 0] [%m, %m] [1, 1] : tensor<nxmxf32> to tensor<nxmxf32>
          scf.yield %top : tensor<nxmxf32>
        } else {
          scf.yield %x : tensor<nxmxf32>
        }
        return %y : tensor<nxmxf32>""",
        lambda x: x[1 : 1 + x.shape[1]] if x.shape[0] > x.shape[1] else x,
    ),
    "while_on_data": Case(
        "%x: tensor<3xf32>",
        """%c0 = arith.constant 0 : index
        %limit = arith.constant 0.01 : f32
        %halves = arith.constant dense<0.5> : tensor<3xf32>
        %y = scf.while (%v = %x) : (tensor<3xf32>) -> tensor<3xf32> {
          %first = tensor.extract %v[%c0] : tensor<3xf32>
          %size = math.absf %first : f32
          %is_large = arith.cmpf ogt, %size, %limit : f32
          scf.condition(%is_large) %v : tensor<3xf32>
        } do {
        ^bb0(%v: tensor<3xf32>):
          %next = arith.mulf %v, %halves : tensor<3xf32>
          scf.yield %next : tensor<3xf32>
        }
        return %y : tensor<3xf32>""",
        halve_until_small,
    ),
    "running_sum": scan("tm_tensor", True, "arith.addi %a, %b", np.add),
    "exclusive_maximum": scan("iree_linalg_ext", False, "arith.maxsi %b, %a", np.maximum),
    "running_difference": scan("iree_linalg_ext", True, "arith.subi %a, %b", np.subtract),
    "scatter_sum": scatter("tm_tensor", "arith.addf %b, %a", np.add, [3, 0, 3]),
    "scatter_in_order": scatter("iree_linalg_ext", "arith.subf %a, %b", np.subtract, [3, 0, 3]),
    "scatter_unique": scatter(
        "iree_linalg_ext", "arith.subf %a, %b", np.subtract, [3, 0, 1], "true"
    ),
    "scatter_elements": Case(
        "%u: tensor<3xf32>, %i: tensor<3x2xi64>, %x: tensor<2x4xf32>",
        """%y = iree_linalg_ext.scatter dimension_map = [0, 1] unique_indices(true)
            ins(%u, %i : tensor<3xf32>, tensor<3x2xi64>) outs(%x : tensor<2x4xf32>) {
        ^bb0(%a: f32, %b: f32):
          iree_linalg_ext.yield %a : f32
        } -> tensor<2x4xf32>
        return %y : tensor<2x4xf32>""",
        lambda u, i, x: changed(x, tuple(i.T), u),
        {"i": [[1, 3], [0, 0], [1, 2]]},
    ),
    "sort_descending": sort("tm_tensor", "sge", -1, has_inputs=False),
    "sort_ascending": sort("iree_linalg_ext", "slt", 1, has_inputs=True),
    "attention_with_a_mask": Case(
        "%q: tensor<2xnx8xf32>, %k: tensor<2xmx8xf32>, %v: tensor<2xmx8xf32>, "
        "%keep: tensor<2xnxmxi1>",
        """%y = tm_tensor.attention ins(%q, %k, %v, %keep
            : tensor<2xnx8xf32>, tensor<2xmx8xf32>, tensor<2xmx8xf32>, tensor<2xnxmxi1>)
            outs(%q : tensor<2xnx8xf32>) -> tensor<2xnx8xf32>
        return %y : tensor<2xnx8xf32>""",
        attend,
        is_current=False,
    ),
    "attention_with_maps": Case(
        "%q: tensor<5x2x8xf32>, %k: tensor<2x7x8xf32>, %v: tensor<2x4x7xf32>, "
        "%bias: tensor<5x7xf32>",
        """%scale = arith.constant 0.25 : f32
        %o = tensor.empty() : tensor<2x5x4xf32>
        %y = iree_linalg_ext.attention <indexing_maps = [
            affine_map<(b, i, d, j, e) -> (i, b, d)>, affine_map<(b, i, d, j, e) -> (b, j, d)>,
            affine_map<(b, i, d, j, e) -> (b, e, j)>, affine_map<(b, i, d, j, e) -> ()>,
            affine_map<(b, i, d, j, e) -> (i, j)>, affine_map<(b, i, d, j, e) -> (b, i, e)>]>
            ins(%q, %k, %v, %scale, %bias
                : tensor<5x2x8xf32>, tensor<2x7x8xf32>, tensor<2x4x7xf32>, f32, tensor<5x7xf32>)
            outs(%o : tensor<2x5x4xf32>) {
        ^bb0(%score: f32):
          iree_linalg_ext.yield %score : f32
        } -> tensor<2x5x4xf32>
        return %y : tensor<2x5x4xf32>""",
        lambda q, k, v, bias: attend(q.swapaxes(0, 1), k, v.swapaxes(1, 2), bias, 0.25),
    ),
}


@pytest.mark.parametrize(("form", "device"), FORMS)
def test_tensor_ops(ferrule, tmp_path, form, device):
    check_cases(ferrule, tmp_path, CASES, form, device)


@pytest.mark.parametrize("name", ["attention_with_a_mask", "attention_with_maps"])
def test_attention_never_stores_its_scores(ferrule, tmp_path, name):
    kernels = kernels_of(ferrule, tmp_path, CASES[name].text())
    assert "attention" in kernels and "matmul" not in kernels
