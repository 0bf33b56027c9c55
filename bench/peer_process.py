"""Holds one peer in a process of its own, to build an artefact or to run a model.

`build` prints the seconds that compiling took. `serve` loads the model, calls it once and prints
what it saw; then it reads a number of runs from each line of its input, and prints their timing.
Each answer is a line of JSON.
"""

import argparse
import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bench import cases, machine
from bench.peers import PEERS
from bench.peers.peer import Call, Job, Peer, Setting

WARM_UP_SECONDS = 0.1  # as long as `ferrule bench` warms up
QUIET_SECONDS = 0.02

Answer = dict[str, float]


def milliseconds_of(call: Call) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def wait_for_spinning_to_end() -> None:
    """Idle workers spin for a while, and would take a core from whoever is timed next."""
    for _ in range(round(1 / QUIET_SECONDS)):
        before = time.process_time()
        time.sleep(QUIET_SECONDS)
        if time.process_time() - before < QUIET_SECONDS / 10:
            return


def serve(peer: Peer, setting: Setting, job: Job) -> Iterator[Answer]:
    interpreter_bytes = machine.own_memory("VmRSS")
    inputs = cases.first_inputs(job.case)
    importlib.import_module(peer.module)  # loading the library is not loading the model
    loading = machine.Seconds()
    with loading.counting():
        call = setting.load(job, inputs)
    machine.forget_own_peak_memory()
    start = time.perf_counter()
    results = call()
    first_ms = 1e3 * (time.perf_counter() - start)
    peak_bytes = machine.own_memory("VmHWM") - interpreter_bytes
    error = cases.error_of([np.asarray(result) for result in results], job.case)
    del results
    yield {
        "load_s": loading.wall,
        "load_cpu_s": loading.cpu,
        "first_ms": first_ms,
        "peak_bytes": peak_bytes,
        "error": error,
    }

    machine.forget_own_peak_memory()
    last_ms = first_ms
    for line in sys.stdin:
        start = time.perf_counter()
        # Cold caches and sleeping workers are lost in the time of a long call.
        while last_ms < 500 and time.perf_counter() - start < WARM_UP_SECONDS:
            call()
        times_ms = [milliseconds_of(call) for _ in range(int(line))]
        last_ms = min(times_ms)
        yield {
            "median_ms": statistics.median(times_ms),
            "min_ms": last_ms,
            "peak_bytes": machine.own_memory("VmHWM") - interpreter_bytes,
        }


def build(setting: Setting, job: Job) -> Iterator[Answer]:
    assert setting.build
    seconds = machine.Seconds()
    setting.build(job, seconds.counting)
    yield asdict(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peer_process", description=__doc__)
    parser.add_argument("action", choices=("build", "serve"))
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("setting")
    parser.add_argument("case", type=Path)
    parser.add_argument("artefact", type=Path)
    parser.add_argument("threads", type=int)
    arguments = parser.parse_args()
    peer, job = PEERS[arguments.peer], Job(arguments.case, arguments.artefact, arguments.threads)
    (setting,) = (
        found for found in peer.settings(job.case.name) if found.name == arguments.setting
    )

    # Whatever the peer's library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for answer in build(setting, job) if arguments.action == "build" else serve(peer, setting, job):
        wait_for_spinning_to_end()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
