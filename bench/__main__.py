"""Times Ferrule beside its peers on real models, after checking everybody's results."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench import cases, catalog, engines
from bench.peers import PEERS
from bench.report import report
from tools.command import BUILD, REPOSITORY, output_of

PAUSE_SECONDS = 0.2  # lets the last process's threads and memory go before the next is timed


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    names = ", ".join(catalog.FLOAT_MODELS)
    parser.add_argument("models", nargs="*", default=catalog.DEFAULT_MODELS, help=names)
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=5, help="processes for each engine")
    parser.add_argument("--runs", type=positive, default=20, help="timed calls in each round")
    arguments = parser.parse_args()
    for name in arguments.models:
        if name not in catalog.FLOAT_MODELS:
            parser.error(f"cannot time {name}: choose from {names}")
    return arguments


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def export_missing(names: Sequence[str]) -> None:
    """Exports in another process, so that PyTorch's threads and memory are gone when we time."""
    missing = [name for name in names if not (cases.models_folder() / name).exists()]
    command = [sys.executable, "-m", "bench.export", *missing]
    if missing and subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr).returncode != 0:
        raise SystemExit("error: the export failed")


def describe_setup(arguments: argparse.Namespace) -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = [f"{key} {importlib.metadata.version(peer.package)}" for key, peer in PEERS.items()]
    return (
        f"{name[1] if name else platform.machine()}, {arguments.threads} threads, "
        f"{arguments.rounds} rounds of {arguments.runs} runs; {', '.join(versions)}."
    )


def measure(arguments: argparse.Namespace, scratch: Path) -> list[engines.Entry]:
    entries = []
    for name in dict.fromkeys(arguments.models):
        progress(f"Compiling and checking {name}")
        case = cases.models_folder() / name
        entries.append(engines.prepare_ferrule(case, arguments.threads, scratch))
        entries += [engines.prepare_peer(peer, case, arguments.threads, scratch) for peer in PEERS]
    os.sync()  # or the kernel writes the modules out while we time them

    for number in range(arguments.rounds):
        progress(f"Round {number + 1} of {arguments.rounds}")
        for entry in reversed(entries) if number % 2 else entries:  # nobody always goes first
            if not entry.failure:
                time.sleep(PAUSE_SECONDS)
                engines.time_round(entry, arguments.runs)
    return entries


def main() -> int:
    arguments = parse_arguments()
    export_missing(arguments.models)
    progress("Measuring the machine's limits")
    limits = [
        json.loads(output_of([BUILD / "machine_limits", threads]))
        for threads in sorted({1, arguments.threads})
    ]
    # Modules take gigabytes, and /tmp may be memory.
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as scratch:
        entries = measure(arguments, Path(scratch))
    print(f"\n{describe_setup(arguments)}\n\n{report(entries, limits)}")
    return 1 if any(entry.failure for entry in entries) else 0


if __name__ == "__main__":
    sys.exit(main())
