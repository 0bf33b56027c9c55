"""Times a tiny call from Python, and a cached model's start, beside ONNX Runtime.

This is `make bench-python`. It fails if Ferrule is the slower at either.
"""

import argparse
import os
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

import ferrule
from bench import cases
from tools.command import output_of

TINY = """
<ir_version: 10, opset_import: ["": 21]>
tiny (float[batch,2] x) => (float[batch,2] y) <float[2,2] w = {1, 2, 3, -4}> {
  product = MatMul(x, w)
  y = Relu(product)
}
"""
CALLS = 10_000

# Run in a new process, so that each pays for loading its libraries. Both import NumPy.
START = """
import importlib, sys, time
from pathlib import Path
from bench import cases

folder = Path(sys.argv[2])
inputs = cases.first_inputs(folder)
start = time.perf_counter()
session = importlib.import_module(sys.argv[1]).InferenceSession(folder / cases.MODEL_FILE)
ready = time.perf_counter()
results = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs)})
print(ready - start, time.perf_counter() - start)
assert cases.error_of(results, folder) <= cases.error_limit(folder)
"""


def call_microseconds(rounds: int) -> dict[str, float]:
    model = onnx.parser.parse_model(TINY).SerializeToString()
    ours, theirs = ferrule.InferenceSession(model), onnxruntime.InferenceSession(model)
    x = np.ones((1, 2), np.float32)
    calls: dict[str, Callable[[], object]] = {
        "module": lambda: ours.module(x),
        "ferrule": lambda: ours.run(None, {"x": x}),
        "onnxruntime": lambda: theirs.run(None, {"x": x}),
    }
    if any(np.ravel(np.asarray(call())).tolist() != [4, 0] for call in calls.values()):
        raise SystemExit("error: the tiny model gave a wrong result")
    times = [[timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, np.median(times, axis=0) * 1e6 / CALLS, strict=True))


def start_milliseconds(folder: Path, rounds: int) -> dict[str, list[float]]:
    """Until the session exists, and until its first result. The first round fills the caches."""
    times: dict[str, list[list[float]]] = {"ferrule": [], "onnxruntime": []}
    for _ in range(1 + rounds):
        for package, seen in times.items():
            printed = output_of([sys.executable, "-c", START, package, folder])
            seen.append([1e3 * float(seconds) for seconds in printed.split()])
    return {
        package: [statistics.median(column) for column in zip(*seen[1:], strict=True)]
        for package, seen in times.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.python_costs", description=__doc__)
    parser.add_argument("model", nargs="?", default="gpt2", help="one of make bench's, or a folder")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    folder = cases.models_folder() / arguments.model
    if not folder.exists():
        output_of([sys.executable, "-m", "bench.export", arguments.model])

    with tempfile.TemporaryDirectory(dir=folder.parent) as cache:
        os.environ["FERRULE_CACHE"] = cache
        call = call_microseconds(arguments.rounds)
        start = start_milliseconds(folder, arguments.rounds)
    ours, theirs = start["ferrule"], start["onnxruntime"]
    rows = [
        ("a tiny model through `InferenceSession.run`, µs", call["ferrule"], call["onnxruntime"]),
        ("the same as `module(x)`, µs", call["module"], call["onnxruntime"]),
        (f"`{folder.name}` from the import until it is ready, ms", ours[0], theirs[0]),
        ("the same until its first result, ms", ours[1], theirs[1]),
    ]
    print(f"| Median | Ferrule | ONNX Runtime {onnxruntime.__version__} |\n|---|---|---|")
    for what, our_time, their_time in rows:
        print(f"| {what} | {our_time:.1f} | {their_time:.1f} |")
    if any(our_time > their_time for _, our_time, their_time in rows):
        raise SystemExit("error: Ferrule is the slower")


if __name__ == "__main__":
    main()
