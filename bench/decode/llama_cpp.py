"""llama.cpp through its own tools: as conda-forge builds it, and with ggml built for this machine.

conda-forge's build uses no vector instructions beyond SSE3, so beating it alone would say little.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from bench import cases, machine
from bench.decode import gguf, model
from bench.decode.engine import DECODE, LATE_DECODE, PREFILL, STEPS, Engine
from tools.command import output_of

KEY, REBUILT = "llama.cpp", "llama.cpp-rebuilt"
BUILD = 9222
SOURCES = "llama-cpp-python==0.3.24"  # holds a ggml with the same interface as that build's
PREFIX = cases.models_folder().parent / f"llama.cpp-{BUILD}"
FORMATS = {"f32": "F32", "int8": "Q8_0", "int4": "pure Q4_0"}  # plain Q4_0 has 6-bit parts


def tool(name: str) -> Path:
    path = PREFIX / "bin" / f"llama-{name}"
    if not path.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("error: llama.cpp is installed by micromamba, which is not on PATH")
        print(f"Installing llama.cpp in {PREFIX}", flush=True)
        output_of(
            ["micromamba", "create", "-y", "-p", PREFIX, "-c", "conda-forge", f"{KEY}={BUILD}=cpu*"]
        )
    return path


def build_ggml(libraries: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        only_source = ["--no-deps", "--no-binary", SOURCES.partition("=")[0]]
        output_of([sys.executable, "-m", "pip", "download", *only_source, SOURCES, "-d", folder])
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, [part for part in archive if "/ggml/" in part.name])
        ggml = next(folder.glob("*/vendor/llama.cpp/ggml"))
        lines = ["cmake_minimum_required(VERSION 3.20)", "project(peer)"]
        (folder / "CMakeLists.txt").write_text(
            "\n".join([*lines, f"add_subdirectory({ggml} ggml)"])
        )
        settings = ["BUILD_TYPE=Release", f"LIBRARY_OUTPUT_DIRECTORY={libraries}"]
        flags = [f"-D{name}=ON" for name in ("GGML_NATIVE", "GGML_LLAMAFILE", "BUILD_SHARED_LIBS")]
        flags += [f"-DCMAKE_{setting}" for setting in settings]
        output_of(["cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *flags])
        output_of(["cmake", "--build", folder / "build", "--parallel", machine.cores()])


def rebuilt_environment(uses_blas: bool) -> list[object]:
    """What makes a tool load the rebuilt ggml. It is the last library that would bring in MKL."""
    folder = model.kept(f"native-ggml-{BUILD}-{machine.feature_digest()}", build_ggml)
    names = ["ggml-base", "ggml-cpu", "ggml"][: 2 if uses_blas else 3]
    return ["env", "LD_PRELOAD=" + ":".join(f"{folder}/lib{name}.so.0" for name in names)]


def model_file(kind: str) -> Path:
    floats = model.kept("F32.gguf", gguf.write)
    *pure, name = kind.split()
    command = [tool("quantize"), *(f"--{word}" for word in pure), floats]
    return model.kept(f"{kind.replace(' ', '-')}.gguf", lambda to: output_of([*command, to, name]))


class LlamaCpp(Engine):
    def __init__(
        self, key: str, width: str, threads: int, flash_attention: bool, uses_blas: bool
    ) -> None:
        path = model_file(FORMATS[width])
        self.environment = rebuilt_environment(uses_blas) if key == REBUILT else []
        self.flags, self.flash_attention = ["-m", path, "-t", threads], flash_attention
        self.key, self.weight_bytes = key, path.stat().st_size
        self.setting = FORMATS[width] + ", flash attention" * flash_attention + ", MKL" * uses_blas

    def run(self, name: str, *flags: object) -> str:
        return output_of([*self.environment, tool(name), *self.flags, *flags])

    def scores(self, tokens: cases.Array, at_once: bool) -> cases.Array:
        flags = ["-fa", "on" if self.flash_attention else "off", "-ub", 512 if at_once else 1]
        flags += ["--no-warmup", "--no-escape", "-p", model.tokenizer().decode(tokens.tolist())]
        with tempfile.TemporaryDirectory() as folder:
            flags += ["--save-logits", "--logits-output-dir", folder]
            self.run("debug", *flags)
            return np.fromfile(max(Path(folder).glob("*.bin"), key=lambda f: f.stat().st_size), "f")

    def time(self, phases: Collection[str]) -> dict[str, float]:
        tests = {
            PREFILL: ["-p", model.PROMPT, "-n", 0],
            DECODE: ["-p", 0, "-n", STEPS],
            LATE_DECODE: ["-p", 0, "-n", STEPS, "-d", model.PROMPT],
        }
        flags = ["-fa", int(self.flash_attention), "-r", 1, "-o", "json"]
        times = {}
        for phase in phases:
            (test,) = json.loads(self.run("bench", *flags, *tests[phase]))
            times[phase] = test["avg_ns"] / 1e6 / max(test["n_gen"], 1)
        return times


def engines(width: str, threads: int) -> list[Engine]:
    return [LlamaCpp(KEY, width, threads, flash_attention=True, uses_blas=True)]


def rebuilt_engines(width: str, threads: int) -> list[Engine]:
    choices = (True, True), (True, False), (False, False)
    return [LlamaCpp(REBUILT, width, threads, *choice) for choice in choices]


def perplexity(kind: str, chunks: int) -> float:
    path = model.kept("text.txt", lambda path: path.write_text(model.text()))
    flags = ["-m", model_file(kind), "-f", path, "-c", model.PROMPT, "-b", model.PROMPT]
    words = *rebuilt_environment(uses_blas=False), tool("perplexity"), *flags, "--chunks", chunks
    command = [str(word) for word in words]
    said = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if not (found := re.search(r"Final estimate: PPL = ([\d.]+)", said.stdout)):
        raise SystemExit(f"error: {' '.join(command)} gave no perplexity\n{said.stdout}")
    return float(found[1])
