"""Draws the main models' results as an SVG bar chart."""

from collections.abc import Iterator
from html import escape

from bench import catalog, figures
from bench.figures import TITLES
from bench.results import OURS, Results
from bench.tables import milliseconds

# These stay apart under the common kinds of colour blindness.
COLOURS = dict(zip(TITLES, ("#d55e00", "#0072b2", "#56b4e9", "#009e73", "#999999"), strict=True))
WIDTH, MARGIN, HEADER = 760, 16, 88
BARS_LEFT, BARS_WIDTH = 150, 440
BAR_PITCH, GROUP_GAP = 13, 14


def text(x: float, y: float, words: str, size: int = 11, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}"{weight}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def heading(results: Results, engines: list[str]) -> Iterator[str]:
    yield text(MARGIN, 26, "Calls a second, relative to the fastest engine on each model", 15, True)
    yield text(
        MARGIN, 44, f"Longer is faster. Batch 1, {results.threads} threads, {results.processor}."
    )
    for position, engine in enumerate(engines):
        x = MARGIN + 130 * position
        yield box(x, 58, 11, 11, COLOURS[engine])
        yield text(x + 16, 68, TITLES[engine], 12)


def group(results: Results, model: str, engines: list[str], top: int) -> Iterator[str]:
    yield text(MARGIN, top + 12, model, 13, bold=True)
    if match := figures.against_fastest(results, model):
        yield text(MARGIN, top + 27, str(match))
        yield text(MARGIN, top + 40, f"vs {TITLES[match.peer.engine]}")
    times = {key: entry.median_ms() for key in engines if (entry := results.timed(model, key))}
    for position, engine in enumerate(engines):
        y = top + BAR_PITCH * position
        if engine not in times:
            yield text(BARS_LEFT, y + 10, f"no result from {TITLES[engine]}", 10)
            continue
        length = max(1, BARS_WIDTH * min(times.values()) / times[engine])
        label = f"{milliseconds(times[engine])} ms, {TITLES[engine]}"
        yield box(BARS_LEFT, y, length, BAR_PITCH - 2, COLOURS[engine])
        yield text(BARS_LEFT + length + 5, y + 10, label, 10, bold=engine == OURS)


def draw(results: Results) -> str:
    models = [model for model in catalog.MAIN if results.find(model)]
    engines = [key for key in TITLES if any(results.find(model, key) for model in models)]
    pitch = BAR_PITCH * max(3, len(engines)) + GROUP_GAP
    height = HEADER + pitch * len(models)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" fill="#222">',
        "<title>The speed of Ferrule and its peers on each main model</title>",
        box(0, 0, WIDTH, height, "#fff"),
        *heading(results, engines),
    ]
    for position, model in enumerate(models):
        lines += group(results, model, engines, HEADER + pitch * position)
    return "\n".join([*lines, "</svg>\n"])
