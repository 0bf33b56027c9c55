"""Holds the results to the project's goals for speed, compile time and memory."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bench import catalog, figures
from bench.peers import PEERS
from bench.results import Results

LOADING_PEERS = [key for key, peer in PEERS.items() if not peer.compiles_ahead]
COMPILING_PEERS = [key for key, peer in PEERS.items() if peer.compiles_ahead]


@dataclass(frozen=True)
class Goal:
    subject: str
    value: float | None  # None if something that it needs was not measured
    bound: float
    style: str = "{:.2f}x"
    is_ceiling: bool = False
    note: str = ""

    def row(self) -> list[str]:
        wanted = f"{'at most' if self.is_ceiling else 'at least'} {self.style.format(self.bound)}"
        if self.value is None:
            return [self.subject, wanted, "", "not measured"]
        is_met = self.value <= self.bound if self.is_ceiling else self.value >= self.bound
        measured = self.style.format(self.value) + (f" ({self.note})" if self.note else "")
        return [self.subject, wanted, measured, "met" if is_met else "**missed**"]


def worst(
    subject: str, values: dict[str, float | None], bound: float, is_ceiling: bool = False
) -> Goal:
    known = {model: value for model, value in values.items() if value is not None}
    if not known or len(known) < len(values):
        return Goal(subject, None, bound, is_ceiling=is_ceiling)
    model = (max if is_ceiling else min)(known, key=known.__getitem__)
    return Goal(subject, known[model], bound, is_ceiling=is_ceiling, note=f"`{model}`")


def mean(values: dict[str, float | None]) -> float | None:
    known = [value for value in values.values() if value is not None]
    return statistics.geometric_mean(known) if len(known) == len(values) else None


def speeds(results: Results, models: Iterable[str], peers: list[str]) -> dict[str, float | None]:
    matches = {model: figures.against_fastest(results, model, peers) for model in models}
    return {model: match.speed() if match else None for model, match in matches.items()}


def speed_goals(results: Results) -> Iterator[Goal]:
    main = speeds(results, catalog.MAIN, list(PEERS))
    yield worst("Main models against the fastest peer: the worst", main, 1.0)
    yield Goal("Main models: the geometric mean", mean(main), 1.3)
    yield Goal("`vae` against the fastest peer", main["vae"], 1.8)
    yield Goal("`raft_int8` against the fastest peer", main["raft_int8"], 1.5)
    wider = speeds(results, catalog.WIDER, LOADING_PEERS)
    yield worst("Wider set against the faster peer: the worst", wider, 0.9)
    yield Goal("Wider set: the geometric mean", mean(wider), 1.2)


def limit_goals(results: Results) -> Iterator[Goal]:
    for model, limit in catalog.OPERATOR_LIMITS.items():
        entry = results.timed(model)
        share = figures.share_of_limit(results, entry) if entry else None
        bound = 0.9 if limit == "fma_gflops" else 0.8
        yield Goal(f"`{model}`, of the {limit.split('_')[0]} limit", share, bound, "{:.0%}")
    for model in catalog.THREAD_SCALING:
        subject = f"`{model}`: the gain from threads, of the FMA loop's"
        gains = figures.thread_gain(results, model)
        share, note = (
            (gains[0] / gains[1], "{:.2f}x of {:.2f}x".format(*gains)) if gains else (None, "")
        )
        yield Goal(subject, share, 0.9, "{:.0%}", note=note)


def compile_goals(results: Results) -> Iterator[Goal]:
    for peer in COMPILING_PEERS:
        values = {model: figures.compile_speed(results, model, peer) for model in catalog.MAIN}
        compiled = {model: value for model, value in values.items() if value is not None}
        subject = f"Compile speed against {PEERS[peer].title}: the worst of {len(compiled)}"
        yield worst(subject, dict(compiled), 5)
    entries = [results.timed(model) for model in catalog.DEPTHS]
    walls = [entry.compile.wall for entry in entries if entry and entry.compile]
    growth, note = None, ""
    if len(walls) == len(entries):
        growth, note = walls[-1] / walls[0], f"{walls[0]:.2f} s to {walls[-1]:.2f} s"
    yield Goal("Compile time with ten times the layers", growth, 12, is_ceiling=True, note=note)


def memory_goal(results: Results) -> Goal:
    def ratio(model: str) -> float | None:
        ours, theirs = results.timed(model), results.timed(model, "onnxruntime")
        if not ours or not theirs:
            return None
        # Only Winograd's growth is forgiven, and integer kernels do not use it.
        forgiven = 0 if model in catalog.QUANTIZED_FROM else figures.weight_growth(ours)
        return (ours.peak_bytes - forgiven) / theirs.peak_bytes

    subject = "Peak memory less float weights' growth, against ONNX Runtime: the worst"
    return worst(subject, {model: ratio(model) for model in catalog.MAIN}, 1, is_ceiling=True)


def all_goals(results: Results) -> list[Goal]:
    return [
        *speed_goals(results),
        *limit_goals(results),
        *compile_goals(results),
        memory_goal(results),
    ]
