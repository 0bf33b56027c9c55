"""The arith, math and affine ops against NumPy and PyTorch, on the corners of their types."""

import itertools

import numpy as np
import pytest
import torch
from linalg_cases import FORMS, Case, check_cases, generic

FLOATS = [np.nan, -np.inf, -8, -2.5, -0.5, -0.0, 0, 0.49999997, 0.75, 1, 1.5, 2.5, 1000, np.inf]
BYTES = [-128, -127, -7, -2, -1, 0, 1, 2, 7, 127]


def table(element, lefts, rights, rows):
    """Each row is an op on %x and %y, its result's element type, and its formula."""
    pairs = list(itertools.product(lefts, rights))
    tensor = f"tensor<{len(pairs)}x{element}>"
    lines, types = [], []
    for number, (op, result, _) in enumerate(rows):
        types.append(f"tensor<{len(pairs)}x{result}>")
        converts = " to " + types[-1] if op.endswith(" to") else ""
        lines.append(f"%{number} = {op.removesuffix(' to')} : {tensor}{converts}")
    names = ", ".join(f"%{number}" for number in range(len(rows)))
    lines.append(f"return {names} : {', '.join(types)}")
    given = dict(zip("xy", zip(*pairs, strict=True), strict=True))
    arguments = f"%x: {tensor}, %y: {tensor}"
    return Case(arguments, "\n".join(lines), lambda x, y: [row[2](x, y) for row in rows], given)


def unsigned(function):
    def apply(x, y):
        result = function(x.view(np.uint8), y.view(np.uint8))
        return result.view(np.int8) if result.dtype == np.uint8 else result

    return apply


def binary(dialect, element, **functions):
    return [(f"{dialect}.{name} %x, %y", element, each) for name, each in functions.items()]


def unary(element, **functions):
    return [(f"math.{op} %x", element, lambda x, _, f=f: f(x)) for op, f in functions.items()]


def from_torch(function):
    return lambda x: function(torch.from_numpy(x)).numpy()


def each_byte(function):
    return lambda x: np.array([function(int(byte)) for byte in x.view(np.uint8)], np.int8)


def unordered(test):
    return lambda x, y: test(x, y) | np.isnan(x) | np.isnan(y)


def ceiling(x, y):
    return (-(-x.astype(int) // y)).astype(x.dtype)


ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
ORDERED = ORDERS | {"eq": np.equal, "ne": lambda x, y: (x < y) | (x > y)}
FLOAT_TESTS = {"o" + name: test for name, test in ORDERED.items()}
FLOAT_TESTS |= {"u" + name: unordered(test) for name, test in ORDERED.items()}
FLOAT_TESTS |= {
    "ord": lambda x, y: (x == x) & (y == y),
    "uno": lambda x, y: (x != x) | (y != y),
    "false": lambda x, _: np.zeros(x.shape, bool),
    "true": lambda x, _: np.ones(x.shape, bool),
}
INTEGER_TESTS = {"eq": np.equal, "ne": np.not_equal}
INTEGER_TESTS |= {"s" + name: test for name, test in ORDERS.items()}
INTEGER_TESTS |= {"u" + name: unsigned(test) for name, test in ORDERS.items()}

SAME_NAMES = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh"]
SAME_NAMES += ["exp", "exp2", "expm1", "floor", "log", "log10", "log1p", "log2", "sin", "sinh"]
SAME_NAMES += ["sqrt", "tan", "tanh", "trunc"]

CASES = {
    "float_tests": table(
        "f32",
        FLOATS,
        FLOATS,
        [(f"arith.cmpf {name}, %x, %y", "i1", test) for name, test in FLOAT_TESTS.items()],
    ),
    "integer_tests": table(
        "i8",
        BYTES,
        BYTES,
        [(f"arith.cmpi {name}, %x, %y", "i1", test) for name, test in INTEGER_TESTS.items()],
    ),
    "floats": table(
        "f32",
        FLOATS,
        FLOATS,
        [
            *binary("arith", "f32", subf=np.subtract, mulf=np.multiply, divf=np.divide),
            *binary("arith", "f32", maximumf=np.maximum, minimumf=np.minimum, remf=np.fmod),
            *binary("arith", "f32", maxnumf=np.fmax, minnumf=np.fmin),
            *binary("math", "f32", powf=np.power, atan2=np.arctan2, copysign=np.copysign),
            ("arith.addf %x, %y fastmath<contract>", "f32", np.add),
            ("math.fma %x, %y, %x", "f32", lambda x, y: x * y + x),
        ],
    ),
    "functions": table(
        "f32",
        FLOATS,
        [0],
        [
            *unary("f32", **{name: getattr(np, name) for name in SAME_NAMES}),
            *unary("f32", erf=from_torch(torch.erf), erfc=from_torch(torch.erfc), absf=np.abs),
            *unary("f32", rsqrt=from_torch(torch.rsqrt), roundeven=np.rint),
            *unary(
                "f32", round=lambda x: np.trunc(x + np.copysign(0.5, x, dtype=float)).astype("f")
            ),
            *unary("i1", isnan=np.isnan, isinf=np.isinf, isfinite=np.isfinite),
        ],
    ),
    "integers": table(
        "i8",
        BYTES,
        BYTES,
        [
            *binary("arith", "i8", subi=np.subtract, muli=np.multiply, xori=np.bitwise_xor),
            *binary("arith", "i8", andi=np.bitwise_and, ori=np.bitwise_or),
            *binary("arith", "i8", maxsi=np.maximum, maxui=unsigned(np.maximum)),
            *binary("arith", "i8", minsi=np.minimum, minui=unsigned(np.minimum)),
            *unary("i8", absi=np.abs, ctpop=each_byte(int.bit_count)),
            *unary("i8", ctlz=each_byte(lambda byte: 8 - byte.bit_length())),
            *unary("i8", cttz=each_byte(lambda byte: ((byte & -byte) or 256).bit_length() - 1)),
        ],
    ),
    "divisions": table(
        "i8",
        BYTES[1:],
        [byte for byte in BYTES if byte],
        [
            *binary("arith", "i8", divsi=lambda x, y: (x / y).astype("b"), remsi=np.fmod),
            *binary("arith", "i8", divui=unsigned(np.floor_divide), remui=unsigned(np.fmod)),
            *binary("arith", "i8", floordivsi=np.floor_divide, ceildivsi=ceiling),
            *binary("arith", "i8", ceildivui=unsigned(ceiling)),
        ],
    ),
    "shifts": table(
        "i8",
        BYTES,
        [0, 1, 7],
        binary(
            "arith", "i8", shli=np.left_shift, shrsi=np.right_shift, shrui=unsigned(np.right_shift)
        ),
    ),
    "from_bytes": table(
        "i8",
        BYTES,
        [0],
        [
            ("arith.extsi %x to", "i32", lambda x, _: x.astype("i")),
            ("arith.extui %x to", "i32", lambda x, _: x.view("B").astype("i")),
            ("arith.index_castui %x to", "index", lambda x, _: x.view("B").astype(np.int64)),
            ("arith.sitofp %x to", "f32", lambda x, _: x.astype("f")),
            ("arith.uitofp %x to", "f16", lambda x, _: x.view("B").astype("e")),
            ("arith.trunci %x to", "i1", lambda x, _: x % 2 == 1),
        ],
    ),
    "from_floats": table(
        "f32",
        [0, 0.9, 127.5, 200.25],
        [0],
        [
            ("arith.fptosi %x to", "i16", lambda x, _: x.astype("h")),
            ("arith.fptoui %x to", "i8", lambda x, _: x.astype("B").view("b")),
            ("arith.truncf %x to", "f16", lambda x, _: x.astype("e")),
            ("arith.bitcast %x to", "i32", lambda x, _: x.view("i")),
        ],
    ),
    "single_bits": table(
        "i1",
        [False, True],
        [False, True],
        [
            *binary("arith", "i1", addi=np.logical_xor, muli=np.logical_and, maxsi=np.logical_and),
            ("arith.cmpi slt, %x, %y", "i1", np.greater),
            ("arith.cmpi ult, %x, %y", "i1", np.less),
            ("arith.extsi %x to", "i32", lambda x, _: -x.astype("i")),
            ("arith.extui %x to", "i32", lambda x, _: x.astype("i")),
            ("arith.sitofp %x to", "f32", lambda x, _: -x.astype("f")),
            ("arith.uitofp %x to", "f32", lambda x, _: x.astype("f")),
        ],
    ),
    "widened_comparison": Case(
        "%x: tensor<2xf32>",
        """%tenth = arith.constant dense<0.1> : tensor<2xf64>
        %half = arith.constant dense<0.5> : tensor<2xf64>
        %wide = arith.extf %x : tensor<2xf32> to tensor<2xf64>
        %0 = arith.cmpf oeq, %wide, %tenth : tensor<2xf64>
        %1 = arith.cmpf oeq, %wide, %half : tensor<2xf64>
        return %0, %1 : tensor<2xi1>, tensor<2xi1>""",
        lambda x: (x.astype(float) == 0.1, x.astype(float) == 0.5),
        {"x": [0.1, 0.5]},
    ),
    "sizes": Case(
        "%x: tensor<nxf32>",
        """%c0 = arith.constant 0 : index
        %c4 = arith.constant 4 : index
        %n = tensor.dim %x, %c0 : tensor<nxf32>
        %tiles = arith.ceildivsi %n, %c4 : index
        %below = arith.subi %n, %c4 : index
        %down = arith.floordivsi %below, %c4 : index
        %least = affine.min affine_map<(i)[s] -> (i * 2, s + 5)>(%tiles)[%down]
        %y = tensor.extract_slice %x[0] [%tiles] [4] : tensor<nxf32> to tensor<nxf32>
        return %y, %down, %least : tensor<nxf32>, index, index""",
        lambda x: (x[::4], (len(x) - 4) // 4, min(len(x[::4]) * 2, (len(x) - 4) // 4 + 5)),
    ),
    "formula_of_indices": Case(
        "%x: tensor<nxmxi64>",
        generic(
            "i, j: i, j",
            "",
            "%x: tensor<nxmxi64>",
            """%i = linalg.index 0 : index
            %j = linalg.index 1 : index
            %k = affine.apply affine_map<(i, j) -> ((i - j) floordiv 2 + j mod 3)>(%i, %j)
            %r = arith.index_cast %k : index to i64
            linalg.yield %r : i64""",
        )
        + "return %y : tensor<nxmxi64>",
        lambda x: np.fromfunction(lambda i, j: (i - j) // 2 + j % 3, x.shape, dtype=np.int64),
    ),
}


@pytest.mark.parametrize(("form", "device"), FORMS)
def test_scalar_ops(ferrule, tmp_path, form, device):
    check_cases(ferrule, tmp_path, CASES, form, device)
