"""Runs case folders on AArch64 under qemu-user: `python3 -m tools.aarch64 [--target=NAME] DIR...`.

It cross-builds ferrule-run, compiles each model here, and has that program test the modules.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tools.command import BUILD, REPOSITORY, CommandError, ferrule, output_of

MODEL_NAMES = ("model.onnx", "model.pt2", "model.mlir")


def emulated_runner(processor: str) -> list[str]:
    """Builds ferrule-run for AArch64, and returns the words that start it on qemu's `processor`."""
    folder = BUILD / "aarch64"
    if not (folder / "build.ninja").exists():
        toolchain = REPOSITORY / "cmake" / "aarch64.cmake"
        output_of(["cmake", "-S", REPOSITORY, "-B", folder, "-GNinja", "--toolchain", toolchain])
    output_of(["cmake", "--build", folder])
    emulator = ["qemu-aarch64", "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
    return [*emulator, str(folder / "ferrule-run")]


def compile_cases(roots: Iterable[Path], target: str, destination: Path) -> None:
    """Mirrors the case folders below `roots` in `destination`, with model.frl for each model."""
    for root in map(Path.resolve, roots):
        for model in sorted(path for name in MODEL_NAMES for path in root.rglob(name)):
            case = destination / model.parent.relative_to(root.parent)
            case.mkdir(parents=True)
            for path in model.parent.iterdir():
                if path.is_file() and path.stem != "model":
                    (case / path.name).symlink_to(path)
            try:
                ferrule("compile", model, f"--target={target}", "-o", case / "model.frl")
            except CommandError as error:
                print(error, file=sys.stderr)  # and the case fails for lack of its module


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="aarch64", choices=["aarch64", "aarch64+i8mm"])
    parser.add_argument("folders", nargs="+", type=Path)
    arguments = parser.parse_args()
    runner = emulated_runner("cortex-a53" if arguments.target == "aarch64" else "max")
    with tempfile.TemporaryDirectory() as scratch:
        compile_cases(arguments.folders, arguments.target, Path(scratch))
        return subprocess.run([*runner, "test", "."], cwd=scratch).returncode


if __name__ == "__main__":
    sys.exit(main())
