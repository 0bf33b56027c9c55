"""Writes tests/kept/RELEASE/, which later releases must still read: `make kept-files`."""

import shutil
import tempfile
from collections import namedtuple
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import torch
from safetensors.numpy import save_file

import ferrule as package
from tools import surface
from tools.command import REPOSITORY, ferrule

KEPT = REPOSITORY / "tests" / "kept"
SOURCES = KEPT / "ir_1"
AVX2 = "x86-64-v3"
MODULES = [
    ("program", "program.ir", f"{AVX2},aarch64"),
    ("program_gpus", "program.ir", "opencl,sm_80,gfx942"),
    ("outside", "outside.ir", f"{AVX2},opencl"),
    ("shard", "shard.ir", AVX2),
]
SEQUENCE = """<ir_version: 8, opset_import: ["": 17]>
main (float[2] x) => (seq(float[2]) both, float[2] y) {
  y = Neg(x)
  both = SequenceConstruct(x, y)
}"""

Pair = namedtuple("Pair", ["low", "high"])


class Nested(torch.nn.Module):
    def forward(self, parts: dict[str, Any], negates: bool, *, shift: torch.Tensor) -> Any:
        first, second = parts["terms"]
        total = first + second + shift
        return {"pair": Pair(total - 1, total + 1), "rest": [-total if negates else total, None]}


def write_modules(folder: Path) -> None:
    for name, source, targets in MODULES:
        path = (SOURCES / source).relative_to(REPOSITORY)  # its faults name it
        ferrule("compile", path, f"--target={targets}", "-o", folder / f"{name}.frl")
    options: dict[str, Any] = {"target": AVX2, "cache": False}
    package.compile(onnx.parser.parse_model(SEQUENCE), **options).save(folder / "sequence.frl")
    first, second, shift = (torch.zeros(2) for _ in range(3))
    nested = package.compile(
        Nested(), ({"terms": [first, second]}, True), {"shift": shift}, **options
    )
    nested.save(folder / "nested.frl")


def write_prepared_weights(folder: Path) -> None:
    weights = folder / "outside.safetensors"
    w, offset = np.arange(12, dtype="f").reshape(3, 4) - 5, np.array([0.5, -2, 3], "f")
    save_file({"w": w, "offset": offset}, weights)
    prepared = f"--prepared={folder}/outside.frw"
    ferrule("check", folder / "outside.frl", f"--parameters={weights}", prepared)


def write_texts(folder: Path) -> None:
    for source in sorted(SOURCES.iterdir()):
        text = ferrule("inspect", source.relative_to(REPOSITORY), "--stage=import")
        (folder / source.name).write_text(text)
    (folder / "surface.txt").write_text("\n".join([*surface.facts(), ""]))


def main() -> None:
    destination = KEPT / package.__version__
    if destination.exists():
        raise SystemExit(
            f"error: {destination} exists, and a release's files are never written again\n"
            "  hint: raise the version in CMakeLists.txt"
        )
    with tempfile.TemporaryDirectory() as scratch:
        for write in write_modules, write_prepared_weights, write_texts:
            write(Path(scratch))
        destination.mkdir()
        for path in Path(scratch).iterdir():
            shutil.copyfile(path, destination / path.name)


if __name__ == "__main__":
    main()
