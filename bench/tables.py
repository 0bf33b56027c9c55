"""Turns results into the Markdown tables that `make bench` prints and the manual shows."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from bench import catalog, figures, goals
from bench.figures import TITLES
from bench.results import OURS, Entry, Results

Row = Sequence[str]
LIMIT_COLUMNS = {
    "threads": "Threads",
    "vector_bits": "Vector bits",
    "fma_gflops": "f32 FMA, GFLOP/s",
    "read_gb_per_s": "Read, GB/s",
    "copy_gb_per_s": "Copy, GB/s",
}


def table(title: str, header: Row, rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (header, ["-" * width for width in widths], *rows)
    ]
    return f"### {title}\n\n" + "\n".join(lines)


def milliseconds(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def grid(
    results: Results,
    title: str,
    models: Sequence[str],
    cell: Callable[[Entry], str],
    **more_columns: Callable[[str], str],
) -> str:
    """A row for each model and a column for each engine, of those that were measured."""
    models = [model for model in models if results.find(model)]
    engines = [key for key in TITLES if any(results.find(model, key) for model in models)]
    rows = []
    for model in models:
        cells = [cell(entry) if (entry := results.find(model, key)) else "" for key in engines]
        rows.append([f"`{model}`", *cells, *(column(model) for column in more_columns.values())])
    more_titles = [name.replace("_", " ").capitalize() for name in more_columns]
    return table(title, ["Model", *(TITLES[key] for key in engines), *more_titles], rows)


def time_cell(entry: Entry) -> str:
    if not entry.is_timed():
        return "none"
    spread = f"{entry.spread():.0%}" if len(entry.round_medians_ms) > 1 else "one round"
    return f"{milliseconds(entry.median_ms())} ({spread})"


def speed_table(results: Results, title: str, models: Sequence[str]) -> str:
    def our_speed(model: str) -> str:
        return str(figures.against_fastest(results, model) or "")

    def our_share(model: str) -> str:
        entry = results.timed(model)
        return f"{figures.share_of_limit(results, entry):.0%}" if entry else ""

    title = f"{title}: median ms (spread)"
    return grid(results, title, models, time_cell, our_speed=our_speed, of_the_limit=our_share)


def compile_cell(entry: Entry) -> str:
    if not entry.compile:
        return ""
    wall = f" ({entry.compile.wall:.2f} wall)" if entry.engine == OURS else ""
    return f"{entry.compile.cpu:.{2 if entry.compile.cpu < 10 else 0}f}{wall}"


def load_cell(entry: Entry) -> str:
    seconds = figures.load_seconds(entry)
    return "" if seconds is None else f"{seconds:.2f}"


def memory_table(results: Results) -> str:
    def cell(entry: Entry) -> str:
        return f"{entry.peak_bytes / 1e6:.0f}" if entry.is_timed() else ""

    def growth(model: str) -> str:
        entry = results.timed(model)
        return f"{figures.weight_growth(entry) / 1e6:.0f}" if entry else ""

    title = "Peak memory while running, MB"
    return grid(results, title, catalog.MAIN, cell, growth_of_our_weights=growth)


def error_cell(entry: Entry) -> str:
    if entry.error is None:
        return ""
    is_quantized = entry.model in catalog.QUANTIZED_FROM
    return f"{entry.error:.2f} of noise" if is_quantized else f"{entry.error:.0e}"


def gaps_table(results: Results) -> str:
    """Every setting that did not work or was not built, so that no absence goes unexplained."""
    rows = []
    for entry in results.entries:
        reasons = {name: why for name, why in entry.passed_over.items() if "slower: " not in why}
        if entry.failure and entry.failure not in reasons.values():
            reasons[entry.setting] = entry.failure
        for why in dict.fromkeys(reasons.values()):
            settings = "; ".join(name for name in reasons if reasons[name] == why)
            text = " ".join(why.replace("|", "/").split())
            rows.append([f"`{entry.model}`", TITLES[entry.engine], settings, text])
    return table("What could not be timed", ["Model", "Engine", "Setting", "Why"], rows)


def describe_setup(results: Results) -> Iterator[str]:
    versions = ", ".join(f"{TITLES[key]} {version}" for key, version in results.versions.items())
    days = " and ".join(sorted({entry.run[:10] for entry in results.entries}))
    yield f"Measured on {days} with {results.threads} threads of {results.processor}: {versions}."
    runs: dict[str, set[str]] = {}
    for entry in results.entries:
        if entry.is_timed():
            runs.setdefault(entry.model, set()).add(entry.run)
    if apart := [model for model in runs if len(runs[model]) > 1]:
        yield f"The engines were timed in separate runs, not in turn, on {', '.join(apart)}."
    if disturbed := dict.fromkeys(entry.model for entry in results.entries if entry.disturbed):
        yield f"**Other programs kept the machine busy** while it timed {', '.join(disturbed)}."


def all_tables(results: Results) -> str:
    limits = [[str(measured[key]) for key in LIMIT_COLUMNS] for measured in results.limits]
    goal_rows = [goal.row() for goal in goals.all_goals(results)]
    parts = [
        textwrap.fill(" ".join(describe_setup(results)), 100),
        table("Limits of the machine", list(LIMIT_COLUMNS.values()), limits),
        speed_table(results, "Main models", catalog.MAIN),
        speed_table(results, "Wider set", catalog.WIDER),
        speed_table(results, "Single operators", catalog.GROUPS["operators"]),
        speed_table(results, "Other models", catalog.EXTRA),
        grid(results, "Compile time, processor seconds", catalog.MAIN, compile_cell),
        grid(results, "Load time, s", catalog.MAIN, load_cell),
        memory_table(results),
        grid(results, "Error", catalog.MAIN, error_cell),
        grid(results, "The settings that were timed", catalog.MAIN, lambda entry: entry.setting),
        gaps_table(results),
        table("Goals", ["Figure", "Goal", "Measured", "Result"], goal_rows),
    ]
    return "\n\n".join(part for part in parts if part)
