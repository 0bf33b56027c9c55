"""A graph with every elementwise op on every type, in one kernel for each type."""

import numpy as np

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]
COMMON = ["neg", "abs", "add", "sub", "mul", "div", "rem", "min", "max", "eq", "lt", "le"]
OF_INTEGERS = ["not", "and", "or", "xor", "shl", "shr"]
OF_FLOATS = ["floor", "ceil", "round", "trunc", "sqrt", "exp", "log"]
UNARY = ["neg", "abs", "not", *OF_FLOATS]
LANDMARKS = [0, 0.5, 1, 2.5, 7, 31, 64, 255, 65520, 2**31, 2**63, 1e-7, 1e-40, np.inf, np.nan]
TYPES = INTEGERS + FLOATS
ROWS = len(COMMON) + len(OF_FLOATS) + 1 + len(TYPES)
COUNT = (2 * len(LANDMARKS)) ** 2 + 100


def unsigned(dtype):
    return "u" + dtype.lstrip("bfiu")


def lines_for(dtype):
    """Row k of the result holds the bits of the k-th op. Every NaN is made the same."""
    floats = dtype in FLOATS
    lines = [f"%{v}_{dtype}: {dtype} = bitcast %{v}_{dtype}_bits" for v in "xy"]
    x, y = f"%x_{dtype}", f"%y_{dtype}"
    if not floats:  # a divisor of 0 would fail the call
        lines += [
            f"%zero_{dtype} = sub {y}, {y}",
            f"%is_zero_{dtype} = eq {y}, %zero_{dtype}",
            f"%ones_{dtype} = not {y}",
            f"%divisor_{dtype} = select %is_zero_{dtype}, %ones_{dtype}, {y}",
        ]
    rows = {}
    for op in COMMON + (OF_FLOATS if floats else OF_INTEGERS):
        second = f"%divisor_{dtype}" if op in ("div", "rem") and not floats else y
        to = "bool" if op in ("eq", "lt", "le") else dtype
        rows[op] = (to, f"{op} {x}" if op in UNARY else f"{op} {x}, {second}")
    rows |= {f"cast to {to}": (to, f"cast {x}") for to in ["bool", *TYPES]}
    total = "%nothing"
    for k, (to, formula) in enumerate(rows.values()):
        r = f"%{dtype}_{k}"
        lines.append(f"{r}: {to} = {formula}")
        if to in FLOATS:
            lines += [
                f"{r}_bits: {unsigned(to)} = bitcast {r}",
                f"{r}_any: u64 = cast {r}_bits",
                f"{r}_is_number = eq {r}, {r}",
                f"{r}_wide = select {r}_is_number, {r}_any, %all",
            ]
        else:
            lines.append(f"{r}_wide: u64 = cast {r}")
        lines += [
            f"{r}_here: bool[{ROWS},{COUNT}] = iota nonneg(i0 - {k})",
            f"{r}_total = select {r}_here, {r}_wide, {total}",
        ]
        total = f"{r}_total"
    return lines, total, list(rows)


def every_operation():
    """The text of the graph, and for each result its type and the names of its rows."""
    parameters = [f"%{v}_{t}_bits: {unsigned(t)}[{ROWS},{COUNT}]" for t in TYPES for v in "xy"]
    body = [
        "%zero: u64[] = constant 0",
        f"%nothing: u64[{ROWS},{COUNT}] = view %zero []",
        "%all = not %nothing",
    ]
    results, names = [], {}
    for dtype in TYPES:
        lines, result, names[dtype] = lines_for(dtype)
        body += lines
        results.append(result)
    heading = f"ferrule ir 1\nfunction main({', '.join(parameters)}) {{"
    return "\n".join([heading, *body, f"return {', '.join(results)}", "}"]), names


def landmarks_as_bits(dtype):
    values = np.array(LANDMARKS + [-value for value in LANDMARKS])
    bits = int(unsigned(dtype)[1:])
    if dtype in INTEGERS:
        whole = [int(v) if np.isfinite(v) else 2 ** (bits - 1) - (v > 0) for v in values.tolist()]
        return np.array([value % 2**bits for value in whole], f"uint{bits}")
    if dtype == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    with np.errstate(over="ignore"):
        return values.astype(f"float{bits}").view(f"uint{bits}")


def write_inputs(folder):
    """Each pair of landmarks, and then any bits. Gives the flags that name the files."""
    generator, flags = np.random.default_rng(0), []
    for dtype in TYPES:
        marks = landmarks_as_bits(dtype)
        for name, pairs in zip("xy", np.meshgrid(marks, marks), strict=True):
            rest = generator.integers(2**64, size=COUNT - pairs.size, dtype=np.uint64)
            path = folder / f"{name}_{dtype}.npy"
            row = np.concatenate([pairs.ravel(), rest.astype(marks.dtype)])
            np.save(path, np.tile(row, (ROWS, 1)))
            flags.append(f"--input=@{path}")
    return flags
