"""The tables of the decode benchmark."""

import textwrap

from bench import figures, tables
from bench.decode import llama_cpp, model, onnx_runtime
from bench.decode.engine import DECODE, LATE_DECODE, PHASES, PREFILL, STEPS, WIDTHS
from bench.results import OURS, Entry, Results

TITLES = {
    OURS: "Ferrule",
    llama_cpp.KEY: "llama.cpp",
    llama_cpp.REBUILT: "llama.cpp rebuilt",
    onnx_runtime.KEY: "ONNX Runtime",
}
PEERS = [key for key in TITLES if key != OURS]
PHASE_TITLES = {
    DECODE: "Decode from an empty cache: median ms a token (spread)",
    LATE_DECODE: f"Decode after {model.PROMPT} tokens: median ms a token (spread)",
    PREFILL: f"Prefill of {model.PROMPT} tokens: median ms (spread)",
}


def name_of(width: str, phase: str) -> str:
    return f"{width} {phase}"


def widths_of(results: Results) -> list[str]:
    return [width for width in WIDTHS if results.find(name_of(width, DECODE))]


def speed_table(results: Results, phase: str) -> str:
    rows = []
    for width in widths_of(results):
        name = name_of(width, phase)
        entries = [results.find(name, key) for key in TITLES]
        cells = [tables.time_cell(entry) if entry else "" for entry in entries]
        rows.append([width, *cells, str(figures.against_fastest(results, name, PEERS) or "")])
    header = ["Width", *TITLES.values(), "Our speed"]
    return tables.table(PHASE_TITLES[phase], header, rows)


def settings_table(results: Results) -> str:
    rows = []
    for width in widths_of(results):
        for key, title in TITLES.items():
            timed: dict[str, list[Entry]] = {}
            for entry in filter(None, (results.find(name_of(width, p), key) for p in PHASES)):
                timed.setdefault(entry.failure or entry.setting, []).append(entry)
            for setting, entries in timed.items():
                phases = ", ".join(entry.model.removeprefix(f"{width} ") for entry in entries)
                size, error = entries[0].facts["weight_bytes"], entries[0].error
                phases = "all" if len(timed) == 1 else phases
                rows.append([width, title, setting, phases, f"{size / 1e6:.0f}", f"{error:.1g}"])
    header = ["Width", "Engine", "Setting", "For", "Weights, MB", "Error"]
    return tables.table("The settings that were timed for generation", header, rows)


def share_of_bandwidth(results: Results) -> float | None:
    """Of f32 decode, which reads every weight but the table of positions, and the cache so far."""
    if not (entry := results.timed(name_of("f32", DECODE))):
        return None
    unread = 4 * model.WIDTH * (model.POSITIONS - model.LAYERS * STEPS)
    gigabytes = (entry.facts["weight_bytes"] - unread) / 1e9
    return gigabytes / (entry.median_ms() / 1e3) / results.limits[-1]["read_gb_per_s"]


def goals_table(results: Results) -> str:
    rows = []
    for title, phases, peers, goal in (
        ("Decode against the fastest peer: the worst", (DECODE, LATE_DECODE), PEERS, 1.0),
        ("Prefill against llama.cpp: the worst", (PREFILL,), [llama_cpp.KEY], 1.2),
        ("Prefill against llama.cpp rebuilt: the worst", (PREFILL,), [llama_cpp.REBUILT], 1.2),
    ):
        names = [name_of(width, phase) for width in WIDTHS for phase in phases]
        if matches := [m for n in names if (m := figures.against_fastest(results, n, peers))]:
            worst = min(matches, key=figures.Match.speed)
            measured = f"{worst.speed():.2f}x ({worst.ours.model})"
            rows.append((title, f"at least {goal:.2f}x", measured, worst.speed() >= goal))
    if share := share_of_bandwidth(results):
        measured = f"{share:.0%} of {results.limits[-1]['read_gb_per_s']} GB/s"
        rows.append(("f32 decode, of the read limit", "at least 85%", measured, share >= 0.85))
    cells = [[*row, "met" if is_met else "**missed**"] for *row, is_met in rows]
    return tables.table("Goals for generation", ["Figure", "Goal", "Measured", "Result"], cells)


def all_tables(results: Results) -> str:
    versions = ", ".join(f"{TITLES[key]} {number}" for key, number in results.versions.items())
    heading = f"Measured on {results.entries[0].run} with {results.threads} threads of "
    heading += f"{results.processor}: {versions}."
    if any(entry.disturbed for entry in results.entries):
        heading += " Other programs were busy, so these timings are rough."
    parts = [textwrap.fill(heading, 100), *(speed_table(results, phase) for phase in PHASE_TITLES)]
    return "\n\n".join(filter(None, [*parts, settings_table(results), goals_table(results)]))
