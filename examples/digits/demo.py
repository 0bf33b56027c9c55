"""Compiles a small network and has it read handwritten digits. This is `make demo`.

Needs only Python's standard library.
"""

import json
import os
import tempfile
import time
from array import array
from collections.abc import Sequence
from pathlib import Path

from tools.command import ferrule

FOLDER = Path(__file__).resolve().parent
SIDE = 8
CLASSES = 10
SHOWN = 4
SHADES = " ░▒▓█"

Rows = Sequence[Sequence[float]]


def read_rows(path: Path, length: int) -> Rows:
    """The f32 values of a version 1 .npy file, in rows of `length`."""
    content = path.read_bytes()
    data_start = 10 + int.from_bytes(content[8:10], "little")
    values = array("f", content[data_start:])
    return [values[start : start + length] for start in range(0, len(values), length)]


def likeliest(probabilities: Sequence[float]) -> int:
    return max(range(CLASSES), key=probabilities.__getitem__)


def draw(picture: Sequence[float], probabilities: Sequence[float]) -> list[str]:
    """The lines of one framed picture with the answer below it."""
    pixels = [2 * SHADES[round(ink * (len(SHADES) - 1))] for ink in picture]
    rows = ["".join(pixels[start : start + SIDE]) for start in range(0, len(pixels), SIDE)]
    edge = "─" * 2 * SIDE
    answer = f"{likeliest(probabilities)} ({max(probabilities):.1%})"
    return [f"┌{edge}┐", *(f"│{row}│" for row in rows), f"└{edge}┘", answer.center(len(edge) + 2)]


def show_answers(results: Rows) -> None:
    pictures = read_rows(FOLDER / "input_0.npy", SIDE * SIDE)
    for line in zip(*map(draw, pictures[:SHOWN], results), strict=True):
        print("  " + " ".join(line))

    labels = (FOLDER / "labels.txt").read_text().strip()
    right = sum(likeliest(row) == int(label) for row, label in zip(results, labels, strict=True))
    expected = read_rows(FOLDER / "output_0.npy", CLASSES)
    difference = max(
        abs(ours - theirs)
        for rows in zip(results, expected, strict=True)
        for ours, theirs in zip(*rows, strict=True)
    )
    print(f"\nRead {right} of {len(labels)} digits correctly, none of them seen in training.")
    print(f"The probabilities are within {difference:.0e} of PyTorch's.")


def main() -> None:
    model = FOLDER / "model.onnx"
    pictures = f"--input=@{FOLDER / 'input_0.npy'}"
    with tempfile.TemporaryDirectory() as scratch:
        module, output = Path(scratch) / "digits.frl", Path(scratch) / "output.npy"
        start = time.perf_counter()
        ferrule("compile", model, "-o", module)
        compile_ms = 1e3 * (time.perf_counter() - start)
        print(
            f"\nCompiled {os.path.relpath(model)} to native code in {compile_ms:.0f} ms "
            f"({module.stat().st_size / 1e3:.0f} KB with its weights).\n"
        )

        ferrule("run", module, pictures, f"--output=@{output}")
        results = read_rows(output, CLASSES)
        show_answers(results)

        timing = json.loads(ferrule("bench", module, pictures, "--runs=200", "--json"))
    print(
        f"All {len(results)} take {timing['median_ms']:.2f} ms, or "
        f"{1e3 * timing['median_ms'] / len(results):.1f} µs each "
        f"(the median of {timing['runs']} runs).\n"
    )


if __name__ == "__main__":
    main()
