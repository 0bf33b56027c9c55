"""What each engine does in the benchmark, and how one inside this process is timed."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection

from bench import cases
from bench.decode import model

WIDTHS = ("f32", "int8", "int4")
PREFILL, DECODE, LATE_DECODE = PHASES = ("prefill", "decode", "late decode")
STEPS = 32  # in one timing of decode


class Engine(ABC):
    """One engine at one width, with one choice of its settings."""

    key: str
    setting: str
    weight_bytes: int

    @abstractmethod
    def scores(self, tokens: cases.Array, at_once: bool) -> cases.Array:
        """Of the token that follows these."""

    @abstractmethod
    def time(self, phases: Collection[str]) -> dict[str, float]:
        """In milliseconds: for the whole prompt, or for each token of a decode."""


class Stepper(Engine):
    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def step(self, tokens: cases.Array) -> cases.Array:
        """Adds [1, n] tokens to the cache, and gives the scores of the next."""

    def scores(self, tokens: cases.Array, at_once: bool) -> cases.Array:
        self.reset()
        pieces = [tokens[None]] if at_once else tokens[:, None, None]
        return [self.step(piece).ravel().copy() for piece in pieces][-1]

    def milliseconds_each(self, pieces: cases.Array) -> float:
        start = time.perf_counter()
        for piece in pieces:
            self.step(piece)
        return 1e3 * (time.perf_counter() - start) / len(pieces)

    def time(self, phases: Collection[str]) -> dict[str, float]:
        tokens = model.tokens()
        prompt, rest = tokens[None, None, : model.PROMPT], tokens[model.PROMPT :, None, None]
        self.reset()
        self.step(rest[0])  # a token to warm up, as llama-bench takes
        self.reset()
        times = {DECODE: self.milliseconds_each(rest[:STEPS])}
        self.reset()
        times[PREFILL] = self.milliseconds_each(prompt)
        times[LATE_DECODE] = self.milliseconds_each(rest[:STEPS])
        time.sleep(0.05)  # for its workers to stop spinning
        return {phase: times[phase] for phase in phases}
