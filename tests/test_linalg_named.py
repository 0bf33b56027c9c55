"""linalg's named ops against NumPy and PyTorch. A layout is read from the op's own name."""

import numpy as np
import pytest
import torch
from linalg_cases import FORMS, Case, check_cases

EXTENTS = dict(zip("bmnkijlcfgdhw", (2, 3, 2, 5, 2, 3, 4, 3, 4, 2, 2, 3, 2), strict=True))
IMAGE, PLACES = {"d": 5, "h": 8, "w": 7}, {"d": 2, "h": 2, "w": 3}  # stride 2, dilation 2
STEPS = "{{strides = dense<2> : vector<{0}xi64>, dilations = dense<2> : tensor<{0}xi64>}}"


def tensor(axes, element, **extents):
    sizes = EXTENTS | extents
    return f"tensor<{''.join(f'{sizes[axis]}x' for axis in axes)}{element}>"


def named(op, types, expected, settings="", **options):
    *inputs, output = types
    names = [f"%x{i}" for i in range(len(inputs))]
    arguments = ", ".join(map("{}: {}".format, [*names, "%o"], types))
    body = f"""%y = linalg.{op} {settings} ins({", ".join(names)} : {", ".join(inputs)})
        outs(%o : {output}) -> {output}
        return %y : {output}"""
    return Case(arguments, body, expected, **options)


def product_types(op, x, w, o, image=None, places=None):
    is_quantised = op.startswith("quantized") or op.endswith("_q")
    narrow, wide = ("i8", "i32") if is_quantised else ("f32", "f32")
    inputs = [tensor(x, narrow, **(image or {})), tensor(w, narrow)]
    return [*inputs, *["i32"] * (2 * is_quantised), tensor(o, wide, **(places or {}))]


def adding(product):
    """A formula of two inputs as that of an op, which may have zero points too."""

    def expected(x, w, *rest):
        *zero_points, o = rest
        x_zero, w_zero = zero_points or (0, 0)
        return o + product(x.astype(float) - x_zero, w.astype(float) - w_zero).astype(o.dtype)

    return expected


def matmul(op, equation, settings=""):
    types = product_types(op, *equation.replace("->", ",").split(","))
    expected = adding(lambda x, w: np.einsum(equation, x, w))
    return named(op, types, expected, settings, is_current="transpose" not in op)


def arrange(x, axes, groups):
    """x with one axis for each group of letters. A letter that it lacks has size 1."""
    sizes = dict(zip(axes, x.shape, strict=True))
    order = "".join(axis for group in groups for axis in group if axis in axes)
    shape = [np.prod([sizes.get(axis, 1) for axis in group], dtype=int) for group in groups]
    return torch.from_numpy(np.einsum(f"{axes}->{order}", x).reshape(shape))


def restore(y, order, axes):
    order = "".join(axis for axis in order if axis in axes)
    shape = [(EXTENTS | PLACES)[axis] for axis in order]
    return np.einsum(f"{order}->{axes}", y.numpy().reshape(shape))


def convolution(op):
    image, weights = op.split("_")[2 + op.startswith("depthwise") :][:2]
    if op.startswith("depthwise"):
        image, weights = image.replace("c", "g"), weights.replace("c", "g").replace("m", "f")
        output = image + "f" * ("f" in weights)
    else:
        output = image.replace("c", "f")
    space = [axis for axis in image if axis in IMAGE]

    def convolve(x, w):
        y = getattr(torch, f"conv{len(space)}d")(
            arrange(x, image, ["n", "gc", *space]),
            arrange(w, weights, ["gf", "c", *space]),
            stride=2,
            dilation=2,
            groups=EXTENTS["g"] if "g" in image else 1,
        )
        return restore(y, ["n", "g", "f", *space], output)

    types = product_types(op, image, weights, output, IMAGE, PLACES)
    return named(op, types, adding(convolve), STEPS.format(len(space)))


def pool(op):
    _, image, kind, *unsigned = op.split("_")
    space = [axis for axis in image if axis in IMAGE]
    combine = {"max": np.maximum, "min": np.minimum, "sum": np.add}[kind]

    def expected(x, window, o):
        x, total = (x.view("B"), o.view("B")) if unsigned else (x, o)
        for taps in np.ndindex(window.shape):
            steps = {
                a: slice(2 * t, 2 * (t + PLACES[a]), 2) for a, t in zip(space, taps, strict=True)
            }
            total = combine(total, x[tuple(steps.get(axis, slice(None)) for axis in image)])
        return total.view(o.dtype)

    element = "i8" if unsigned else "f32"
    types = [
        tensor(image, element, **IMAGE),
        tensor(space, "f32"),
        tensor(image, element, **PLACES),
    ]
    return named(op, types, expected, STEPS.format(len(space)))


MATMULS = {
    "batch_matmul": "bmk,bkn->bmn",
    "batch_matmul_transpose_a": "bkm,bkn->bmn",
    "batch_matmul_transpose_b": "bmk,bnk->bmn",
    "batch_matvec": "bmk,bk->bm",
    "batch_mmt4d": "bmkil,bnkjl->bmnij",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "batch_vecmat": "bk,bkn->bn",
    "dot": "k,k->",
    "matmul": "mk,kn->mn",
    "matmul_transpose_a": "km,kn->mn",
    "matmul_transpose_b": "mk,nk->mn",
    "matvec": "mk,k->m",
    "mmt4d": "mkil,nkjl->mnij",
    "quantized_batch_matmul": "bmk,bkn->bmn",
    "quantized_matmul": "mk,kn->mn",
    "vecmat": "k,kn->n",
}
CONVOLUTIONS = """
    conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q
    conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q
    conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q depthwise_conv_1d_ncw_cw
    depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm depthwise_conv_2d_nchw_chw
    depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ndhwc_dhwcm
"""
POOLS = """
    nchw_max nchw_sum ncw_max ncw_sum ndhwc_max ndhwc_min ndhwc_sum nhwc_max nhwc_max_unsigned
    nhwc_min nhwc_min_unsigned nhwc_sum nwc_max nwc_max_unsigned nwc_min nwc_min_unsigned nwc_sum
"""
MAPS = """indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
    affine_map<(m, n, k) -> (m, n)>]"""

CASES = {op: matmul(op, equation) for op, equation in MATMULS.items()}
CASES |= {op: convolution(op) for op in CONVOLUTIONS.split()}
CASES |= {name: pool("pooling_" + name) for name in POOLS.split()}
CASES |= {
    "contract": matmul("contract", "km,nk->mn", MAPS),
    "matmul_with_maps": matmul("matmul", "km,nk->mn", MAPS),
    "unsigned_matmul": named(
        "matmul",
        ["tensor<nxmxi8>", "tensor<mx3xi8>", "tensor<nx3xi32>"],
        lambda x, w, o: o + x.view("B").astype("i") @ w.view("B").astype("i"),
        "{cast = #linalg.type_fn<cast_unsigned>}",
    ),
    "conv_1d": named(
        "conv_1d",
        ["tensor<9xf32>", "tensor<3xf32>", "tensor<7xf32>"],
        lambda x, w, o: o + np.correlate(x, w),
    ),
    "dynamic_convolution": named(
        "conv_1d_nwc_wcf",
        ["tensor<nxmx3xf32>", "tensor<1x3x4xf32>", "tensor<nxmx4xf32>"],
        lambda x, w, o: o + x @ w[0],
    ),
    "copy": named("copy", ["tensor<nxi8>", "tensor<nxf32>"], lambda x, _: x.astype("f")),
    "fill": named("fill", ["f32", "tensor<nx2xf32>"], lambda x, o: np.full_like(o, x)),
    "softmax": named(
        "softmax",
        ["tensor<nxmxf32>"] * 2,
        lambda x, _: torch.from_numpy(x).softmax(0).numpy(),
        "dimension(0)",
    ),
    "transpose": Case(
        "%x: tensor<nx2xmxf32>, %o: tensor<2xmxnxf32>",
        """%y = linalg.transpose ins(%x : tensor<nx2xmxf32>) outs(%o : tensor<2xmxnxf32>)
            permutation = [1, 2, 0]
        return %y : tensor<2xmxnxf32>""",
        lambda x, _: x.transpose(1, 2, 0),
    ),
}


@pytest.mark.parametrize(("form", "device"), FORMS)
def test_named_ops(ferrule, tmp_path, form, device):
    check_cases(ferrule, tmp_path, CASES, form, device)


def test_adding_into_zeros_costs_nothing(ferrule, tmp_path):
    body = """%zero = arith.constant 0.0 : f32
        %o = linalg.fill ins(%zero : f32) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
        %y = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>)
            outs(%o : tensor<4x4xf32>) -> tensor<4x4xf32>
        return %y : tensor<4x4xf32>"""
    (tmp_path / "model.mlir").write_text(Case("%x: tensor<4x4xf32>", body, np.matmul).text())
    graph = ferrule("inspect", "--stage=fold", tmp_path / "model.mlir").stdout
    assert "= matmul" in graph and "= add" not in graph
