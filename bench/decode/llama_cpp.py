"""llama.cpp as conda-forge builds it, through its own tools."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from bench import cases
from bench.decode import gguf, model
from bench.decode.engine import DECODE, LATE_DECODE, PREFILL, STEPS, Engine
from tools.command import output_of

KEY = "llama.cpp"
PREFIX = cases.models_folder().parent / "llama.cpp"
# By default Q4_0 keeps the output layer in 6 bits.
FORMATS = {"f32": ["F32"], "int8": ["Q8_0"], "int4": ["Q4_0", "pure Q4_0"]}


def tool(name: str) -> Path:
    path = PREFIX / "bin" / f"llama-{name}"
    if not path.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("error: llama.cpp is installed by micromamba, which is not on PATH")
        print(f"Installing llama.cpp in {PREFIX}", flush=True)
        output_of(["micromamba", "create", "-y", "-p", PREFIX, "-c", "conda-forge", f"{KEY}=*=cpu*"])
    return path


def model_file(kind: str) -> Path:
    floats = model.kept("F32.gguf", gguf.write)
    *pure, name = kind.split()
    command = [tool("quantize"), *(f"--{word}" for word in pure), floats]
    return model.kept(f"{kind.replace(' ', '-')}.gguf", lambda to: output_of([*command, to, name]))


class LlamaCpp(Engine):
    def __init__(self, kind: str, flash_attention: bool, threads: int) -> None:
        path = model_file(kind)
        self.flags, self.flash_attention = ["-m", path, "-t", threads], flash_attention
        self.key, self.weight_bytes = KEY, path.stat().st_size
        self.setting = kind + ", flash attention" * flash_attention

    def scores(self, tokens: cases.Array, at_once: bool) -> cases.Array:
        flags = ["-fa", "on" if self.flash_attention else "off", "-ub", 512 if at_once else 1]
        flags += ["--no-warmup", "--no-escape", "-p", model.tokenizer().decode(tokens.tolist())]
        with tempfile.TemporaryDirectory() as folder:
            flags += ["--save-logits", "--logits-output-dir", folder]
            output_of([tool("debug"), *self.flags, *flags])
            return np.fromfile(max(Path(folder).glob("*.bin"), key=lambda f: f.stat().st_size), "f")

    def time(self, phases: Collection[str]) -> dict[str, float]:
        tests = {
            PREFILL: ["-p", model.PROMPT, "-n", 0],
            DECODE: ["-p", 0, "-n", STEPS],
            LATE_DECODE: ["-p", 0, "-n", STEPS, "-d", model.PROMPT],
        }
        flags = [*self.flags, "-fa", int(self.flash_attention), "-r", 1, "-o", "json"]
        times = {}
        for phase in phases:
            (test,) = json.loads(output_of([tool("bench"), *flags, *tests[phase]]))
            times[phase] = test["avg_ns"] / 1e6 / max(test["n_gen"], 1)
        return times


def engines(width: str, threads: int, scratch: Path) -> list[Engine]:
    return [LlamaCpp(kind, flash, threads) for kind in FORMATS[width] for flash in (False, True)]


def perplexity(kind: str, chunks: int) -> float:
    path = model.kept("text.txt", lambda path: path.write_text(model.text()))
    flags = ["-m", model_file(kind), "-f", path, "-c", model.PROMPT, "-b", model.PROMPT]
    command = [str(word) for word in (tool("perplexity"), *flags, "--chunks", chunks)]
    said = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if not (found := re.search(r"Final estimate: PPL = ([\d.]+)", said.stdout)):
        raise SystemExit(f"error: {' '.join(command)} gave no perplexity\n{said.stdout}")
    return float(found[1])


def version() -> str:
    tool("bench")
    return "b" + next((PREFIX / "conda-meta").glob(f"{KEY}-*.json")).name.split("-")[1]
