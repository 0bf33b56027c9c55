"""Fits the polynomials of Ferrule's math functions, and writes src/kernel/math_tables.c.

Each is a weighted minimax fit by the Remez exchange. Its coefficients are rounded to the element
type one at a time, lowest first, and the higher ones are moved to make up for each rounding.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

mp.prec = 256

Real = Any  # an mpmath number
Function = Callable[[Real], Real]

OUTPUT = Path(__file__).resolve().parent.parent / "src/kernel/math_tables.c"
GRID_POINTS = 400
PRECISION = {"f32": 24, "f64": 53}


@dataclass(frozen=True)
class Fit:
    """P(x) is close to target(x) on [low, high], and an error at x counts weight(x) times."""

    name: str
    low: Real
    high: Real
    target: Function
    weight: Function
    counts: dict[str, int]  # of coefficients, for each element type


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The places of the largest errors, which alternate in sign."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def least_squares(columns: list[list[Real]], goals: list[Real]) -> list[Real]:
    gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    return list(mp.lu_solve(gram, [mp.fdot(column, goals) for column in columns]))


def errors_of(columns: list[list[Real]], coefficients: list[Real], goals: list[Real]) -> list[Real]:
    return [mp.fdot(row, coefficients) - goal for *row, goal in zip(*columns, goals, strict=True)]


def remez(columns: list[list[Real]], goals: list[Real]) -> list[Real]:
    """The mix of the columns whose largest distance from the goals is least."""
    count = len(columns)
    solution = least_squares(columns, goals)
    for _ in range(12):
        peaks = alternating_peaks(errors_of(columns, solution, goals), count + 1)
        rows = [[*(column[at] for column in columns), (-1) ** i] for i, at in enumerate(peaks)]
        solution = list(mp.lu_solve(mp.matrix(rows), [goals[at] for at in peaks]))[:count]
    return solution


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def solve(fit: Fit, dtype: str) -> tuple[list[Real], Real]:
    """The coefficients, and the largest weighted error."""
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [fit.low + (fit.high - fit.low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    points = [(x, abs(fit.weight(x))) for x in grid]
    goals = [weight * fit.target(x) for x, weight in points]
    columns = [[weight * x**k for x, weight in points] for k in range(fit.counts[dtype])]
    coefficients = remez(columns, goals)
    for k, column in enumerate(columns):
        exact, coefficients[k] = coefficients[k], rounded(coefficients[k], PRECISION[dtype])
        shares = least_squares(columns[k + 1 :], column) if k + 1 < len(columns) else []
        for higher, share in enumerate(shares, k + 1):
            coefficients[higher] += share * (exact - coefficients[k])
    return coefficients, max(map(abs, errors_of(columns, coefficients, goals)))


def per_ulp(value: Real) -> Real:
    """Turns an error in `value` into units of its last place, but for a constant factor."""
    return 2 ** -mp.floor(mp.log(abs(value), 2))


def of_square(function: Function) -> Function:
    return lambda square: function(mp.sqrt(square))


def tail(a: Real) -> Real:
    """The probability that a standard normal variable exceeds a."""
    return mp.ncdf(-a)


def scaled_tail(u: Real) -> Real:
    a = 5 * (1 + u) / (1 - u)
    return tail(a) * mp.exp(a * a / 2) * (a + 5)


HALF_LN2 = mp.ln2 / 2 * 1.0001
LARGEST_S = 3 - 2 * mp.sqrt(2)  # (m - 1) / (m + 1) for m = sqrt(2)
EIGHTH_TURN = mp.pi / 4 * 1.0001

FITS = [
    Fit("exp", -HALF_LN2, HALF_LN2, lambda r: mp.expm1(r) / r,
        lambda r: r * per_ulp(mp.exp(r)), {"f32": 5, "f64": 11}),
    Fit("exp2", -0.5, 0.5, lambda r: (2**r - 1) / r, lambda r: r / 2**r, {"f32": 5, "f64": 11}),
    Fit("expm1", -HALF_LN2, HALF_LN2, lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r), {"f32": 5, "f64": 11}),
    Fit("log", 0, LARGEST_S**2, of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        lambda z: z / 2, {"f32": 3, "f64": 7}),
    Fit("long_log", 0, LARGEST_S**2, of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z * z / 2, {"f64": 8}),
    Fit("sin", 0, EIGHTH_TURN**2, of_square(lambda t: (mp.sin(t) - t) / t**3),
        lambda z: z, {"f32": 3, "f64": 6}),
    Fit("cos", 0, EIGHTH_TURN**2, of_square(lambda t: (mp.cos(t) - 1) / t**2),
        lambda z: z, {"f32": 4, "f64": 7}),
    Fit("atan", 0, 1, of_square(lambda t: (mp.atan(t) - t) / t**3),
        lambda z: z, {"f32": 8, "f64": 20}),
    Fit("erf", 0, 1, of_square(lambda x: mp.erf(x) / x - 1), lambda z: 1, {"f32": 7, "f64": 13}),
    # Mostly the absolute error of the tail, with a floor that holds its relative error far out.
    Fit("log_tail", 0, 13.2, lambda a: (mp.log(tail(a), 2) + 1) / a,
        lambda a: a * mp.ln2 * (tail(a) + 1e-8), {"f32": 8}),
    Fit("scaled_tail", -1, 0.78, scaled_tail, lambda u: 1 / scaled_tail(u), {"f64": 24}),
]  # fmt: skip


def literal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def array(values: list[Real]) -> str:
    return f"{{{len(values)}, (const double[]){{{', '.join(map(literal, values))}}}}}"


def turn_pieces(bits: int, count: int, scaled: bool) -> list[Real]:
    """The digits of 1 / (2 pi), `bits` at a time."""
    with mp.workprec(bits * count + 64):
        digits = [mp.floor(2 ** (bits * (j + 1)) / (2 * mp.pi)) % 2**bits for j in range(count)]
        return [mp.ldexp(d, -bits * (1 if scaled else j + 1)) for j, d in enumerate(digits)]


def end_of_tail(coefficients: list[Real]) -> Real:
    """Where the fitted logarithm of the tail reaches -127, the power that exp2 turns into 0."""
    return rounded(mp.findroot(lambda a: a * mp.polyval(coefficients[::-1], a) + 126, 13), 24)


def table(dtype: str) -> str:
    lines = [f"const fr_math_table fr_{dtype}_table = {{"]
    for fit in FITS:
        if dtype in fit.counts:
            coefficients, error = solve(fit, dtype)
            lines.append(f"// Weighted error: {float(error):.2g}")
            lines.append(f".{fit.name} = {array(coefficients)},")
            if fit.name == "log_tail":
                lines.append(f".log_tail_end = {literal(end_of_tail(coefficients))},")
    pieces = (
        turn_pieces(28, 7, scaled=False) if dtype == "f32" else turn_pieces(53, 23, scaled=True)
    )
    return "\n".join([*lines, f".turns_per_radian = {array(pieces)},", "};\n"])


def main() -> None:
    heading = (
        "// math_tables.c: the coefficients of the math functions. tools/fit_math.py writes it.\n"
        '#include "kernel/math_tables.h"\n'
    )
    OUTPUT.write_text("\n".join([heading, *map(table, PRECISION)]))
    subprocess.run(["clang-format-19", "-i", str(OUTPUT)], check=True)


if __name__ == "__main__":
    main()
