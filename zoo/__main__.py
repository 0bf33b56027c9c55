"""Compiles and runs every model of the zoo by every route, exporting those that are missing."""

import argparse
import os
import subprocess
import sys
import textwrap
import time
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path

from bench.cases import FLAG_FILE_STEM, models_folder
from bench.export import filling
from tools.command import FERRULE
from zoo.export import Exporter
from zoo.model import ROUTES
from zoo.models import MODELS
from zoo.published import PUBLISHED

TIME_LIMIT_S = 300


def parse_arguments() -> argparse.Namespace:
    names = [*MODELS, *PUBLISHED]
    parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
    parser.add_argument("--models", nargs="*", choices=names, metavar="NAME")
    parser.add_argument("--routes", nargs="*", choices=ROUTES)
    parser.add_argument("--cases", type=Path, default=models_folder() / "zoo", metavar="FOLDER")
    parser.add_argument("--again", action="store_true", help="replace earlier exports")
    arguments = parser.parse_args()
    arguments.models = arguments.models or names
    arguments.routes = arguments.routes or list(ROUTES)
    if not any(route in arguments.routes for name in arguments.models for route in writers(name)):
        parser.error("none of these models has any of these routes")
    return arguments


def writers(name: str) -> dict[str, Callable[[Path], None]]:
    """For each route of a model, what fills its case folder."""
    if name in PUBLISHED:
        return {"onnx": PUBLISHED[name]}
    exporter = cache(lambda: Exporter(name, MODELS[name]))

    def writer(route: str) -> Callable[[Path], None]:
        return lambda folder: exporter().write(route, folder)

    return {route: writer(route) for route in MODELS[name].routes}


def export_case(write: Callable[[Path], None], case: Path) -> str:
    """Returns why it failed, or nothing."""
    try:
        with filling(case) as staged:
            write(staged)
    except Exception:  # one tool's failure does not stop the others
        return f"the export failed\n{traceback.format_exc(limit=-2)}"
    return ""


def run_case(case: Path) -> str:
    """Returns why it failed, or nothing. A warning fails it too."""
    command = ["timeout", str(TIME_LIMIT_S), str(FERRULE), "test", str(case)]
    environment = {**os.environ, "FERRULE_CACHE": "off"}
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    if process.returncode != 0 or "warning:" in process.stderr:
        return f"status {process.returncode}\n{process.stderr}{process.stdout}"
    return ""


def main() -> int:
    arguments = parse_arguments()
    passed = failed = 0
    for name in arguments.models:
        for route, write in writers(name).items():
            if route not in arguments.routes:
                continue
            case = arguments.cases / name / route
            failure = export_case(write, case) if arguments.again or not case.exists() else ""
            start = time.monotonic()
            failure = failure or run_case(case)
            runs = len(list(case.glob(f"{FLAG_FILE_STEM}*.txt")))
            measures = f"runs: {runs} {time.monotonic() - start:6.1f} s"
            print(f"{'FAIL' if failure else 'pass'} {name:24} {route:12} {measures}", flush=True)
            print(textwrap.indent(failure, "  "), end="", file=sys.stderr)
            passed, failed = passed + (not failure), failed + bool(failure)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
