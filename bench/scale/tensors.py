"""Models whose sizes and offsets do not fit in 32 bits."""

from collections.abc import Callable

import numpy as np

from bench.scale.case import Array, Case


def fill(matrix: Array, random: np.random.Generator) -> Array:
    """Gives each row another window of the same random numbers, and returns those."""
    rows, columns = matrix.shape
    if matrix.dtype == np.uint8:
        source = random.integers(0, 256, rows + columns, np.uint8)
    else:
        source = (random.standard_normal(rows + columns) / np.sqrt(rows)).astype(matrix.dtype)
    windows = np.lib.stride_tricks.sliding_window_view(source, columns)[:rows]
    matrix[:] = windows
    return windows


def many_weights(case: Case, random: np.random.Generator) -> None:
    """17 matrices of 256 MiB."""
    value = random.standard_normal((1, 8192), np.float32)
    x = case.input(value)
    for _ in range(17):
        name, matrix = case.external_weight(np.float32, (8192, 8192))
        fill(matrix, random)
        x, value = case.node("Tanh", case.node("MatMul", x, name)), np.tanh(value @ matrix)
    case.output(x, np.asarray(value))


def one_matrix(case: Case, random: np.random.Generator) -> None:
    """A product with one matrix of 4.1 GiB."""
    value = random.standard_normal((2, 33001), np.float32)
    name, matrix = case.external_weight(np.float32, (33001, 33013))
    fill(matrix, random)
    case.output(case.node("MatMul", case.input(value), name), np.asarray(value @ matrix))


def one_table(case: Case, random: np.random.Generator) -> None:
    """A table of more than 2^32 bytes is looked up, and each of its columns reduced."""
    rows, columns = 66001, 65601
    name, table = case.external_weight(np.uint8, (rows, columns))
    windows = fill(table, random)
    chosen = np.array([0, rows // 2, rows - 1, -2])
    case.output(case.node("Gather", name, case.input(chosen)), windows[chosen])
    # Only the last rows pass this mask, so every column's result comes from beyond 2^32.
    mask = np.zeros((rows, 1), np.uint8)
    mask[-3:] = 255
    masked = case.node("BitwiseAnd", name, case.input(mask))
    greatest = case.node("ReduceMax", masked, case.weight(np.array([0])), keepdims=0)
    case.output(greatest, windows[-3:].max(axis=0))


def one_temporary(case: Case, random: np.random.Generator) -> None:
    """A temporary of dynamic size has more than 2^31 elements, and is looked up by position."""
    side = 46500
    down, across = random.integers(0, 100, (2, side), np.uint8)
    square = case.node("Add", case.input(down[:, None], dynamic=True), case.input(across))
    greatest = case.node("ReduceMax", square, case.weight(np.array([1])), keepdims=0)
    case.output(greatest, down + across.max())
    places = np.array([0, 2**31 - 1, 2**31, side * side - 1])
    flat = case.node("Reshape", square, case.weight(np.array([-1])))
    picked = case.node("Gather", flat, case.input(places))
    case.output(picked, down[places // side] + across[places % side])


TENSORS: list[Callable[[Case, np.random.Generator], None]] = [
    many_weights,
    one_matrix,
    one_table,
    one_temporary,
]
