"""Measures the memory of compiling and loading a model with 2 GB of outside weights.

This is `make bench-parameters`. It needs 5 GB of disk, and fails if a result is wrong or a compile
takes 1 GB beyond the mapped file.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

GIGABYTE = 1 << 30
ROWS_AT_ONCE = 1024


def model_text(layers: int, width: int) -> str:
    x, w = f"!torch.vtensor<[?,{width}],f32>", f"!torch.vtensor<[{width},{width}],f32>"
    stored = f"tensor<{width}x{width}xf32>"
    lines = [f"func.func @main(%x0: {x}) -> {x} {{", "%none = torch.constant.none"]
    for i in range(layers):
        lines += [
            f'%s{i} = flow.tensor.constant #flow.parameter.named<"model"::"w{i}"> : {stored}',
            f"%w{i} = torch_c.from_builtin_tensor %s{i} : {stored} -> {w}",
            f"%x{i + 1} = torch.aten.linear %x{i}, %w{i}, %none : {x}, {w}, !torch.none -> {x}",
        ]
    return "\n".join([*lines, f"return %x{layers} : {x}", "}"])


def write_case(folder: Path, layers: int, width: int) -> None:
    """Writes the weights piece by piece, since a child's peak memory starts at this process's."""
    random, size = np.random.default_rng(0), width * width * 4
    header = {
        f"w{i}": {
            "dtype": "F32",
            "shape": [width, width],
            "data_offsets": [i * size, (i + 1) * size],
        }
        for i in range(layers)
    }
    text = json.dumps(header).encode()
    x = random.standard_normal(width, np.float32)
    np.save(folder / "x.npy", x[None])
    pool = random.standard_normal((ROWS_AT_ONCE + 1) * width, np.float32) / np.float32(width**0.5)
    with (folder / "weights.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _ in range(layers):
            pieces = []
            for row in range(0, width, ROWS_AT_ONCE):
                start = random.integers(width)
                rows = pool[start : start + min(ROWS_AT_ONCE, width - row) * width]
                file.write(rows.data)
                pieces.append(rows.reshape(-1, width) @ x)
            x = np.concatenate(pieces)
    np.save(folder / "y.npy", x[None])
    (folder / "model.mlir").write_text(model_text(layers, width))


def measure(command: Path, *words: str) -> tuple[float, int]:
    """Processor seconds, and peak resident bytes with all that it has mapped and touched."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawn(command, [str(command), *words], os.environ, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"ferrule {' '.join(words)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=Path("build/ferrule"))
    parser.add_argument("--layers", type=int, default=8, help="that share the 2 GB")
    options = parser.parse_args()
    command = options.command.resolve()
    given = "--parameters=model=weights.safetensors"
    checked = ["--input=@x.npy", "--expected_output=@y.npy", "--atol=1e-3"]
    shared = ["run", "m.frl", given, "--prepared=m.frw", *checked]
    steps = [
        ("compile with the parameters", ["compile", "model.mlir", given, "-o", "m.frl"]),
        ("run that", ["run", "m.frl", *checked]),
        ("compile without them", ["compile", "model.mlir", "-o", "m.frl"]),
        ("run that, writing a prepared file", shared),
        ("run it again", shared),
    ]
    holds = True
    with tempfile.TemporaryDirectory(dir=command.parent) as folder:
        os.chdir(folder)
        write_case(Path(), options.layers, int((2 * GIGABYTE / 4 / options.layers) ** 0.5))
        mapped = Path("weights.safetensors").stat().st_size
        print(f"{mapped / 1e6:.0f} MB in {options.layers} matrices\n")
        print("| Step | CPU seconds | Peak MB | Beyond the mapped weights |\n|---|---|---|---|")
        for name, words in steps:
            seconds, peak = measure(command, *words)
            beyond = peak - mapped if given in words or words[0] == "run" else peak
            print(f"| {name} | {seconds:.1f} | {peak / 1e6:.0f} | {beyond / 1e6:.0f} |", flush=True)
            holds &= words[0] != "compile" or beyond < 1e9
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
