"""Runs a peer in a process of its own, with the flags and the JSON of `ferrule bench`."""

import argparse
import importlib
import json
import statistics
import time
from pathlib import Path

import numpy as np

from bench.peers import PEERS

WARM_UP_RUNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peer_process", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--input", action="append", default=[], metavar="@FILE.npy")
    parser.add_argument("--output", action="append", default=[], metavar="@FILE.npy")
    arguments = parser.parse_args()

    peer = PEERS[arguments.peer]
    importlib.import_module(peer.package)  # loading the library is not loading the model
    start = time.perf_counter()
    loaded = peer.load(arguments.model, arguments.threads)
    load_seconds = time.perf_counter() - start

    call = loaded([np.load(flag.removeprefix("@")) for flag in arguments.input])
    for _ in range(WARM_UP_RUNS):
        call()
    times_ms = []
    for _ in range(arguments.runs):
        start = time.perf_counter()
        results = call()
        times_ms.append(1e3 * (time.perf_counter() - start))

    for flag, result in zip(arguments.output, results, strict=False):
        np.save(flag.removeprefix("@"), result)
    timing = {"median_ms": statistics.median(times_ms), "min_ms": min(times_ms)}
    print(json.dumps({**timing, "runs": arguments.runs, "load_s": load_seconds}))


if __name__ == "__main__":
    main()
