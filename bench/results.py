"""What the benchmarks measured, and its JSON file. A partial run is merged into an earlier one."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import cases
from bench.machine import Seconds

FORMAT_VERSION = 1
OURS = "ferrule"


@dataclass
class Entry:
    """One model on one engine. An entry with a failure has no timing that counts."""

    model: str
    engine: str
    threads: int
    setting: str = ""
    failure: str | None = None
    passed_over: dict[str, str] = field(default_factory=dict)  # a peer's other settings, and why
    error: float | None = None  # in the measure of cases.error_of
    compile: Seconds | None = None
    first_result_s: float | None = None  # loading, and the first call
    peak_bytes: int = 0
    facts: dict[str, float] = field(default_factory=dict)  # ours only: flops, weight_bytes, ...
    round_medians_ms: list[float] = field(default_factory=list)
    min_ms: float | None = None
    calls: int = 0
    run: str = ""  # when its run began
    disturbed: bool = False  # other programs were using the processor

    def add_round(self, median_ms: float, min_ms: float, calls: int) -> None:
        self.round_medians_ms.append(median_ms)
        self.min_ms = min(min_ms, self.min_ms or math.inf)
        self.calls += calls

    def is_timed(self) -> bool:
        return bool(self.round_medians_ms) and not self.failure

    def median_ms(self) -> float:
        return statistics.median(self.round_medians_ms)

    def spread(self) -> float:
        """The distance between the slowest and the fastest round, as a share of the median."""
        return (max(self.round_medians_ms) - min(self.round_medians_ms)) / self.median_ms()


@dataclass
class Results:
    processor: str
    threads: int
    versions: dict[str, str] = field(default_factory=dict)  # by engine
    limits: list[dict[str, float]] = field(default_factory=list)  # one thread first, all last
    entries: list[Entry] = field(default_factory=list)

    def merge(self, entries: Iterable[Entry]) -> None:
        merged = {(e.model, e.engine, e.threads): e for e in (*self.entries, *entries)}
        self.entries = list(merged.values())

    def find(self, model: str, engine: str = OURS, threads: int | None = None) -> Entry | None:
        key = (model, engine, threads or self.threads)
        return next((e for e in self.entries if (e.model, e.engine, e.threads) == key), None)

    def timed(self, model: str, engine: str = OURS, threads: int | None = None) -> Entry | None:
        entry = self.find(model, engine, threads)
        return entry if entry and entry.is_timed() else None

    def save(self, path: Path) -> None:
        """One entry a line, so that a rerun's diff shows what it measured."""
        head = {"format": FORMAT_VERSION, **asdict(self)}
        rows = ",\n".join(map(json.dumps, head.pop("entries")))
        cases.write_whole(path, f'{json.dumps(head)[:-1]}, "entries": [\n{rows}\n]}}\n')

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            saved = json.loads(path.read_text())
            if saved.pop("format") != FORMAT_VERSION:
                raise ValueError(f"its format is not version {FORMAT_VERSION}")
            entries = [
                Entry(**row | {"compile": row["compile"] and Seconds(**row["compile"])})
                for row in saved.pop("entries")
            ]
            return Results(**saved, entries=entries)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise SystemExit(f"error: cannot read results from {path}: {error}") from None
