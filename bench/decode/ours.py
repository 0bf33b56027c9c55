"""Ferrule, called from Python for each token."""

import json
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


class Ferrule(Stepper):
    def __init__(self, width: str, threads: int, scratch: Path) -> None:
        path, state = scratch / f"{width}.frl", ["--state=past*", f"--capacity={model.POSITIONS}"]
        command.ferrule("compile", model.step_file(), "-o", path, *state, *FLAGS[width])
        self.key, self.setting = OURS, " ".join(f"`{flag}`" for flag in FLAGS[width])
        self.weight_bytes = json.loads(command.ferrule("inspect", path, "--json"))["weight_bytes"]
        self.module = ferrule.load(path, threads=threads)

    def reset(self) -> None:
        self.module.reset()

    def step(self, tokens: cases.Array) -> cases.Array:
        scores: cases.Array = self.module(tokens)
        return scores


def engines(width: str, threads: int, scratch: Path) -> list[Engine]:
    return [Ferrule(width, threads, scratch)]


def version() -> str:
    return ferrule.__version__
