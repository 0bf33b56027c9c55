"""Graphs of any number of nodes, each of which strains another part of the compiler."""

from collections.abc import Callable

import numpy as np

from bench.scale.case import Array, Case

WIDTH = 8


def numbers(random: np.random.Generator, *shape: int) -> Array:
    return random.uniform(-1, 1, shape).astype(np.float32)


def chain(case: Case, count: int, random: np.random.Generator) -> None:
    """Elementwise ops and views, with nothing that ends a kernel."""
    value = numbers(random, WIDTH, WIDTH)
    x = case.input(value)
    while len(case.nodes) < count:
        term = numbers(random, WIDTH, WIDTH)
        x = case.node("Transpose", case.node("Add", x, case.weight(term)))
        x = case.node("Neg", case.node("Mul", x, case.weight(np.array(0.99, np.float32))))
        value = -(value + term).T * np.float32(0.99)
    case.output(x, np.ascontiguousarray(value))


def layers(case: Case, count: int, random: np.random.Generator) -> None:
    """Residual layers with weights of their own, over a dynamic number of rows."""
    value = numbers(random, 3, WIDTH)
    x = case.input(value, dynamic=True)
    start, first = x, value
    while len(case.nodes) < count:
        matrix, bias = numbers(random, WIDTH, WIDTH) / 2, numbers(random, WIDTH)
        x = case.node("Add", case.node("MatMul", x, case.weight(matrix)), case.weight(bias))
        x = case.node("Add", case.node("Softmax", case.node("Relu", x)), start)
        powers = np.exp(np.maximum(value @ matrix + bias, 0))
        value = powers / powers.sum(axis=1, keepdims=True) + first
    case.output(x, value)


def branches(
    case: Case, count: int, random: np.random.Generator, *, dynamic: bool
) -> list[tuple[str, Array]]:
    value = numbers(random, 3, WIDTH)
    x = case.input(value, dynamic=dynamic)
    matrices = [numbers(random, WIDTH, WIDTH) for _ in range(count)]
    return [(case.node("MatMul", x, case.weight(m)), value @ m) for m in matrices]


def join_from_last(case: Case, pieces: list[tuple[str, Array]]) -> None:
    x, value = pieces.pop()
    for name, piece in reversed(pieces):
        x = case.node("Sub", name, case.node("Softmax", x))
        value = piece - np.exp(value) / np.exp(value).sum(axis=1, keepdims=True)
    case.output(x, value)


def wide(case: Case, count: int, random: np.random.Generator) -> None:
    """A third of the nodes' values are live at once."""
    join_from_last(case, branches(case, count // 3, random, dynamic=False))


def wide_dynamic(case: Case, count: int, random: np.random.Generator) -> None:
    """The same, with dynamic sizes."""
    join_from_last(case, branches(case, count // 3, random, dynamic=True))


def joined(case: Case, count: int, random: np.random.Generator) -> None:
    """One node has all the others for operands."""
    names, values = zip(*branches(case, count, random, dynamic=False), strict=True)
    case.output(case.node("Concat", *names, axis=0), np.concatenate(values))


def results(case: Case, count: int, random: np.random.Generator) -> None:
    """Every node is a result."""
    for name, value in branches(case, count, random, dynamic=False):
        case.output(name, value)


def kernels(case: Case, count: int, random: np.random.Generator) -> None:
    """Every 50 nodes have a size of their own, and so a kernel. Small sizes give less code, and
    would flatter the smaller graph."""
    value = numbers(random, 1)
    x = case.input(value)
    half = case.weight(np.array(0.5, np.float32))
    for size in range(1000, 1000 + count // 50):
        terms = numbers(random, size)
        x, value = case.node("Add", x, case.weight(terms)), value + terms
        for _ in range(16):
            x = case.node("Neg", case.node("Abs", case.node("Mul", x, half)))
            value = -np.abs(value / 2)
        x, value = case.node("ReduceMin", x), value.min(keepdims=True)
    case.output(x, value)


GRAPHS: list[Callable[[Case, int, np.random.Generator], None]] = [
    chain,
    layers,
    wide,
    wide_dynamic,
    joined,
    results,
    kernels,
]
