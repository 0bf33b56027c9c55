"""Turns measurements into the Markdown tables that `make bench` prints."""

import statistics
from collections.abc import Iterator, Sequence

from bench import catalog
from bench.engines import AS_EXPORTED, OURS, Entry

MEGABYTE = 1e6
Row = Sequence[str]


def table(title: str, header: Row, rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (header, ["-" * width for width in widths], *rows)
    ]
    return f"### {title}\n\n" + "\n".join(lines)


def limits_table(limits: Sequence[dict[str, float]]) -> str:
    columns = {
        "threads": "Threads",
        "vector_bits": "Vector bits",
        "fma_gflops": "f32 FMA, GFLOP/s",
        "read_gb_per_s": "Read, GB/s",
        "copy_gb_per_s": "Copy, GB/s",
    }
    rows = [[str(measured[key]) for key in columns] for measured in limits]
    return table("Limits of this machine", list(columns.values()), rows)


def ours_for(model: str | None, timed: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in timed if entry.model == model and entry.engine == OURS), None)


def speed_ratio(ours: Entry, other: Entry) -> str:
    """How many times as fast `ours` is. A difference inside the spread is a tie."""
    ratio = other.median_ms() / ours.median_ms()
    tie = abs(ratio - 1) <= max(ours.spread(), other.spread())
    return f"{ratio:.2f}x" + (" (tie)" if tie else "")


def speed_table(timed: Sequence[Entry], peak_gflops: float) -> str:
    rows = []
    for entry in timed:
        ours = ours_for(entry.model, timed)
        gflops = ours.facts["flops"] / entry.median_ms() / 1e6 if ours else None
        rows.append(
            [
                entry.model,
                entry.engine + ("" if entry.setting == AS_EXPORTED else f", {entry.setting}"),
                f"{entry.median_ms():.2f}",
                f"{entry.min_ms:.2f}",
                f"{entry.spread():.0%}",
                f"{gflops / peak_gflops:.0%}" if gflops else "",
                speed_ratio(ours, entry) if ours and ours is not entry else "",
            ]
        )
    header = ["Model", "Engine", "Median ms", "Min ms", "Spread", "Of FMA peak", "Our speed"]
    return table("Speed", header, rows)


def speed_summary(timed: Sequence[Entry]) -> Iterator[str]:
    """The geometric mean against each peer, and the price of dynamic sizes."""
    ratios: dict[str, dict[str, float]] = {}
    for entry in timed:
        ours = ours_for(entry.model, timed)
        if ours and ours is not entry and entry.model not in catalog.STATIC_TWIN:
            ratios.setdefault(entry.engine, {})[entry.model] = entry.median_ms() / ours.median_ms()
    for engine, by_model in ratios.items():
        mean = statistics.geometric_mean(by_model.values())
        yield f"Geometric mean over {', '.join(by_model)}: {mean:.2f}x the speed of {engine}."
    for dynamic_name, static_name in catalog.STATIC_TWIN.items():
        dynamic, static = ours_for(dynamic_name, timed), ours_for(static_name, timed)
        if dynamic and static:
            extra = dynamic.median_ms() / static.median_ms() - 1
            yield f"{dynamic_name} takes {extra:+.1%} time against {static_name} on the same input."


def against(value: float, bound: float, digits: int) -> list[str]:
    return [f"{value:.{digits}f}", f"{bound:.{digits}f}" + (" (over)" if value > bound else "")]


def compile_table(timed: Sequence[Entry]) -> str:
    rows = []
    for peer in timed:
        if peer.engine == "ONNX Runtime" and (ours := ours_for(peer.model, timed)):
            bound = max(3.0, 5 * peer.prepare_s)
            rows.append([ours.model, *against(ours.prepare_s, bound, 2), f"{peer.prepare_s:.2f}"])
    return table("Compile time, s", ["Model", "Compile", "Bound", "ONNX Runtime's load"], rows)


def memory_table(timed: Sequence[Entry]) -> str:
    rows = []
    for entry in timed:
        peak = entry.peak_bytes / MEGABYTE
        if entry.engine != OURS or entry.model in catalog.STATIC_TWIN:
            # A module with dynamic sizes has no fixed live set to take a bound from.
            rows.append([entry.model, entry.engine, f"{peak:.0f}", "", "", "", ""])
            continue
        weights, live, arena = (
            entry.facts[key] / MEGABYTE for key in ("weight_bytes", "live_bytes", "arena_bytes")
        )
        sizes = [f"{size:.1f}" for size in (weights, live, arena)]
        rows.append([entry.model, OURS, *against(peak, weights + 1.3 * live + 30, 0), *sizes])
    header = ["Model", "Engine", "Peak", "Bound", "Weights", "Largest live set", "Arena"]
    return table("Resident memory, MB", header, rows)


def error_table(entries: Sequence[Entry]) -> str:
    rows = [
        [entry.model, entry.engine, shape, f"{error:.1e}"]
        for entry in entries
        for shape, error in entry.errors.items()
    ]
    title = "Largest difference from PyTorch, as a share of its largest value"
    return table(title, ["Model", "Engine", "Input", "Error"], rows)


def report(entries: Sequence[Entry], limits: Sequence[dict[str, float]]) -> str:
    """The last of `limits` is for the thread count that the models ran with."""
    timed = [entry for entry in entries if not entry.failure]
    failed = [entry for entry in entries if entry.failure]
    parts = [
        limits_table(limits),
        error_table(entries),
        compile_table(timed),
        memory_table(timed),
        speed_table(timed, limits[-1]["fma_gflops"]),
        *speed_summary(timed),
        *(f"FAILED: {entry.model} on {entry.engine}: {entry.failure}" for entry in failed),
    ]
    return "\n\n".join(part for part in parts if part)
