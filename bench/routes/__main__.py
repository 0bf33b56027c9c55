"""Checks each model by each route that its tools offer: results, speed, memory and stack."""

import argparse
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench.options import positive, progress
from bench.routes import catalog
from bench.routes.checks import Row, check_route, compare_speeds
from bench.tables import table
from tools.command import BUILD, REPOSITORY

COLUMNS = (
    "Error",
    "Error / noise",
    "Layer steps",
    "In integers",
    "Frame, B",
    "Peak, MiB",
    "Median, ms",
    "Time / best",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.routes", description=__doc__)
    catalog.add_choice_arguments(parser)
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=3, help="processes for each route")
    parser.add_argument("--runs", type=positive, default=5, help="timed calls in each round")
    parser.add_argument("--no-timing", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    if not catalog.chosen_routes(arguments):
        parser.error("none of these models has any of these routes")
    return arguments


def export_missing(size: str, model: str, routes: Sequence[str]) -> None:
    """Exports in another process, so that PyTorch's threads and memory are gone when we time."""
    missing = [r for r in routes if not (catalog.model_folder(size, model) / r).exists()]
    if missing:
        command = [sys.executable, "-m", "bench.routes.export", f"--size={size}"]
        command += ["--models", model, "--routes", *missing]
        subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr)  # a failure shows in its row


def check_model(model: str, routes: Sequence[str], arguments: argparse.Namespace) -> list[Row]:
    export_missing(arguments.size, model, routes)
    progress(f"Checking {model}")
    # Modules take gigabytes, and /tmp may be memory.
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="routes-") as scratch:
        rows = [
            check_route(arguments.size, model, route, arguments.threads, Path(scratch))
            for route in routes
        ]
        is_timed = arguments.size == "full" and model not in catalog.MEMORY_LIMITS
        if is_timed and not arguments.no_timing:
            os.sync()  # or the kernel writes the modules out while we time them
            compare_speeds(rows, arguments.rounds, arguments.runs)
    for row in rows:
        for failure in row.failures:
            progress(textwrap.indent(f"{row.model} by {row.route}: {failure}", "  "))
    return rows


def report(rows: Sequence[Row], size: str) -> str:
    columns = [column for column in COLUMNS if any(column in row.cells for row in rows)]
    lines = []
    for row in rows:
        cells = [row.cells.get(column, "") for column in columns]
        lines.append([row.model, row.route, *cells, "FAIL" if row.failures else "pass"])
    failed = sum(bool(row.failures) for row in rows)
    text = table(f"Routes, {size} size", ["Model", "Route", *columns, "Result"], lines)
    return f"{text}\n\n{len(rows) - failed} passed, {failed} failed"


def main() -> int:
    arguments = parse_arguments()
    rows = []
    for model, routes in catalog.chosen_routes(arguments).items():
        rows += check_model(model, routes, arguments)
    print(f"\n{report(rows, arguments.size)}")
    return 1 if any(row.failures for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
