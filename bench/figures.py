"""The figures that follow from the measurements: ratios, and shares of the machine's limits."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench import catalog
from bench.peers import PEERS
from bench.results import OURS, Entry, Results

TITLES = {OURS: "Ferrule"} | {key: peer.title for key, peer in PEERS.items()}


@dataclass(frozen=True)
class Match:
    """Ferrule and one peer on one model."""

    ours: Entry
    peer: Entry

    def speed(self) -> float:
        """How many times as fast we are."""
        return self.peer.median_ms() / self.ours.median_ms()

    def is_tie(self) -> bool:
        return abs(self.speed() - 1) <= max(self.ours.spread(), self.peer.spread())

    def __str__(self) -> str:
        verdict = ", a tie" if self.is_tie() else ", a loss" if self.speed() < 1 else ""
        return f"{self.speed():.2f}x{verdict}"


def against_fastest(results: Results, model: str, peers: Iterable[str] = PEERS) -> Match | None:
    ours = results.timed(model)
    timed = [entry for key in peers if (entry := results.timed(model, key))]
    return Match(ours, min(timed, key=Entry.median_ms)) if ours and timed else None


def share_of_limit(results: Results, entry: Entry) -> float | None:
    """The least time that the machine's limits allow, over the time taken."""
    if not (ours := results.timed(entry.model)):
        return None
    work = {
        "fma_gflops": ours.facts["flops"],
        "read_gb_per_s": min(ours.facts["weight_bytes"], ours.facts["model_bytes"]),
        "copy_gb_per_s": ours.facts["tensor_bytes"],
    }
    floors_ms = {key: amount / results.limits[-1][key] / 1e6 for key, amount in work.items()}
    limit = catalog.OPERATOR_LIMITS.get(entry.model)
    return (floors_ms[limit] if limit else max(floors_ms.values())) / entry.median_ms()


def load_seconds(entry: Entry) -> float | None:
    """What the first result takes beyond a warm call, so that lazy loading counts too."""
    if entry.first_result_s is None or not entry.is_timed():
        return None
    return max(0.0, entry.first_result_s - entry.median_ms() / 1e3)


def weight_growth(ours: Entry) -> float:
    """The bytes that transformed weights take beyond the model's file."""
    return max(0.0, ours.facts["weight_bytes"] - ours.facts["model_bytes"])


def thread_gain(results: Results, model: str) -> tuple[float, float] | None:
    """How many times as fast all threads are as one: on the model, and in the FMA loop."""
    alone, together = results.timed(model, threads=1), results.timed(model)
    if not alone or not together or results.threads == 1:
        return None
    loop_gain = results.limits[-1]["fma_gflops"] / results.limits[0]["fma_gflops"]
    return alone.median_ms() / together.median_ms(), loop_gain


def compile_speed(results: Results, model: str, peer: str) -> float | None:
    """How many times as fast we compile, by whichever measure flatters us less.

    A peer may have been built on a busy machine, so only its processor time counts. It is set
    against our processor time, and, as if spread perfectly over the threads, against our wall time.
    """
    ours, theirs = results.timed(model), results.find(model, peer)
    if not ours or not ours.compile or not theirs or not theirs.compile:
        return None
    return theirs.compile.cpu / max(ours.compile.cpu, results.threads * ours.compile.wall)
