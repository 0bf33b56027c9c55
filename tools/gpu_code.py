"""Compiles models for every GPU and examines the code: `python -m tools.gpu_code [MODEL...]`.

A model is a file or the name of a benchmark model. ptxas must accept the PTX, a code object must
need no outside symbol, and no kernel may spill registers. With --precision=f16, every product whose
three sizes are at least 16 must be on the matrix units.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import catalog
from tools.command import CommandError, ferrule, output_of

TARGETS = ("gfx942", "gfx1100", "sm_80", "sm_90")
MODELS = (*catalog.MAIN, "resnet50_int8", "vae1024")
LEAST_MATRIX_SIZE = 16
PTXAS = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")


@dataclass(frozen=True)
class Kernel:
    registers: int
    spills: bool  # or has any other memory of a thread's own
    has_matrix_instructions: bool


@dataclass(frozen=True)
class Code:
    kernels: dict[str, Kernel]
    undefined_symbols: list[str]
    large_products: int  # in the graph
    matrix_launches: int  # of kernels with matrix instructions

    def problems(self, is_narrowed: bool) -> list[str]:
        found = [f"{name} spills" for name, kernel in self.kernels.items() if kernel.spills]
        found += [f"{symbol} is undefined" for symbol in self.undefined_symbols]
        if is_narrowed and self.matrix_launches < self.large_products:
            found.append(f"{self.matrix_launches} of {self.large_products} products use the units")
        return found


def sections(text: str, heading: str) -> dict[str, str]:
    """The text after each match of `heading`, under the name that it captures."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def figure(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def read_ptx(path: Path, target: str) -> dict[str, Kernel]:
    if not PTXAS:
        raise CommandError("error: ptxas is missing: install the CUDA toolkit")
    words = [PTXAS, "-v", f"-arch={target}", str(path), "-o", str(path.with_suffix(".cubin"))]
    process = subprocess.run(words, capture_output=True, text=True)
    if process.returncode != 0 or "warning" in process.stderr:
        raise CommandError(f"error: ptxas does not accept {path.name}\n{process.stderr}")
    bodies = sections(path.read_text(), r"^\.visible \.entry (\w+)")
    return {
        name: Kernel(
            figure(r"Used (\d+) registers", usage),
            figure(r"(\d+) bytes (?:stack frame|spill)", usage) > 0,
            "mma.sync" in bodies[name],
        )
        for name, usage in sections(process.stderr, r"Function properties for (\w+)").items()
    }


def read_code_object(path: Path) -> dict[str, Kernel]:
    bodies = sections(output_of(["llvm-objdump-19", "-d", path]), r"^[0-9a-f]+ <(\w+)>:")
    kernels = {}
    for note in output_of(["llvm-readelf-19", "--notes", path]).split("amdhsa.kernels:")[1:]:
        name = re.findall(r"\.symbol: +(\w+)\.kd", note)[0]
        kernels[name] = Kernel(
            figure(r"\.vgpr_count: +(\d+)", note),
            figure(r"(?:_spill_count|private_segment_fixed_size): +(\d+)", note) > 0,
            "v_mfma" in bodies[name] or "v_wmma" in bodies[name],
        )
    return kernels


def undefined_symbols(path: Path) -> list[str]:
    return re.findall(r" UND +(\S+)$", output_of(["llvm-readelf-19", "-sW", path]), re.MULTILINE)


def count_large_products(graph: str) -> int:
    """A size that is not a number may be large. A product of weights is done while compiling."""
    shapes: dict[str, list[str]] = {}
    varying: set[str] = set()
    count = 0
    for name, written, op, rest in re.findall(r"(%\w+): \w+\[([^]]*)\](?: = (\w+) (.*))?", graph):
        shapes[name] = re.sub(r"\(.*\)", "", written).split(",")
        operands = re.findall(r"%\w+", rest)
        if op and varying.isdisjoint(operands):
            continue
        varying.add(name)
        if op in ("matmul", "attention"):
            sizes = [*shapes[name][-2:], shapes[operands[0]][-1], *shapes[operands[1]][-2:]]
            count += all(not size.isdigit() or int(size) >= LEAST_MATRIX_SIZE for size in sizes)
    return count


def examine(model: Path, target: str, precision: str, folder: Path) -> Code:
    flags = [f"--target={target}", f"--precision={precision}", f"--dump={folder}"]
    ferrule("compile", model, *flags, "-o", os.devnull)
    is_amd = target.startswith("gfx")
    image = folder / f"{target}.{'hsaco' if is_amd else 'ptx'}"
    kernels = read_code_object(image) if is_amd else read_ptx(image, target)
    *_, graph, plan, _, _, _ = sorted(folder.glob("*.txt"))
    launched = re.findall(r"^ +launch (\w+)", plan.read_text(), re.MULTILINE)
    return Code(
        kernels,
        undefined_symbols(image) if is_amd else [],
        count_large_products(graph.read_text()),
        sum(kernels[name].has_matrix_instructions for name in launched),
    )


def model_file(name: str) -> Path:
    if name not in catalog.MODELS:
        return Path(name).resolve()
    from bench import cases  # slow to load

    folder = cases.models_folder() / name
    if not folder.exists():
        output_of([sys.executable, "-m", "bench.export", name])
    return folder / cases.MODEL_FILE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--targets", nargs="+", default=TARGETS, choices=TARGETS)
    parser.add_argument("--precisions", nargs="+", default=["f32", "f16"])
    arguments = parser.parse_args()
    failed = False
    for name in arguments.models:
        for target in arguments.targets:
            for precision in arguments.precisions:
                with tempfile.TemporaryDirectory() as folder:
                    code = examine(model_file(name), target, precision, Path(folder))
                problems = code.problems(precision != "f32")
                failed |= bool(problems)
                registers = max(kernel.registers for kernel in code.kernels.values())
                print(
                    f"{name} {target} {precision}: {len(code.kernels)} kernels, at most "
                    f"{registers} registers, {code.matrix_launches} matrix launches for "
                    f"{code.large_products} products: {'; '.join(problems) or 'ok'}",
                    flush=True,
                )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
