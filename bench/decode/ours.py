"""Ferrule, called from Python for each token."""

import json
import tempfile
from pathlib import Path

import ferrule
from bench import cases
from bench.decode import model
from bench.decode.engine import Engine, Stepper
from bench.results import OURS
from tools import command

# The narrow widths keep their cache in f16, as llama.cpp does at every width.
FLAGS = {
    "f32": [],
    "int8": ["--precision=int8", "--state_type=f16"],
    "int4": ["--precision=int8", "--quantize=int4", "--state_type=f16"],
}


def compiled(source: Path, flags: list[str], threads: int | None) -> tuple[ferrule.Module, int]:
    """The module as the command writes it, and the bytes of its weights."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.frl"
        command.ferrule("compile", source, "-o", path, *flags)
        size = json.loads(command.ferrule("inspect", path, "--json"))["weight_bytes"]
        return ferrule.load(path, threads=threads), size


class Ferrule(Stepper):
    def __init__(self, width: str, threads: int) -> None:
        self.key, self.setting = OURS, " ".join(f"`{flag}`" for flag in FLAGS[width])
        flags = ["--state=past*", f"--capacity={model.POSITIONS}", *FLAGS[width]]
        self.module, self.weight_bytes = compiled(model.step_file(), flags, threads)

    def reset(self) -> None:
        self.module.reset()

    def step(self, tokens: cases.Array) -> cases.Array:
        scores: cases.Array = self.module(tokens)
        return scores


def engines(width: str, threads: int) -> list[Engine]:
    return [Ferrule(width, threads)]
