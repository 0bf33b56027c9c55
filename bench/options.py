"""What the benchmark commands share: their choice of models and peers, and their progress."""

import argparse
import subprocess
import sys
from collections.abc import Sequence

from bench import cases, catalog, machine
from bench.peers import PEERS
from tools.command import REPOSITORY

DEFAULT_GROUPS = ("main", "wider", "operators", "depths")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_choices(parser: argparse.ArgumentParser) -> None:
    names = ", ".join([*catalog.GROUPS, *catalog.MODELS])
    parser.add_argument("models", nargs="*", default=DEFAULT_GROUPS, help=f"any of {names}")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        help="by default all on the main models, and on the rest those that compile as they load",
    )
    parser.add_argument("--threads", type=positive, default=machine.cores())
    parser.add_argument(
        "--build-limit",
        type=positive,
        default=600,
        metavar="SECONDS",
        help="processor time for one of a peer's compilations (default: %(default)s)",
    )


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Replaces each group by its models."""
    arguments = parser.parse_args()
    names = [name for word in arguments.models for name in catalog.GROUPS.get(word, [word])]
    for name in names:
        if name not in catalog.MODELS:
            parser.error(f"there is no model or group called {name}: --help lists them")
    arguments.models = list(dict.fromkeys(names))
    return arguments


def peers_for(model: str, arguments: argparse.Namespace) -> list[str]:
    if model in catalog.DEPTHS:
        return []
    if arguments.peers is not None:
        return list(dict.fromkeys(arguments.peers))
    return [key for key, peer in PEERS.items() if model in catalog.MAIN or not peer.compiles_ahead]


def export_missing(names: Sequence[str]) -> None:
    """Exports in another process, so that PyTorch's threads and memory are gone when we time."""
    missing = [name for name in names if not (cases.models_folder() / name).exists()]
    command = [sys.executable, "-m", "bench.export", *missing]
    if missing and subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr).returncode != 0:
        raise SystemExit("error: the export failed")
