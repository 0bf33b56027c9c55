"""Compiles and checks very long graphs and very large tensors, and prints what that costs.

It fails on a wrong result, and if a graph's time or memory grows much faster than its nodes.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.scale.case import Case
from bench.scale.graphs import GRAPHS
from bench.scale.tensors import TENSORS

GROWTH = 4  # of the nodes, from the smaller graph to the larger
MOST_GROWTH = 6  # of their costs


def measure(build: Callable[..., None], *arguments: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        case = Case(Path(folder))
        build(case, *arguments, np.random.default_rng(0))
        costs = case.compile()
        case.check()
    return costs


def spell(costs: tuple[float, int]) -> str:
    return f"{costs[0]:6.1f} s {costs[1] >> 20:6} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [build.__name__ for build in (*GRAPHS, *TENSORS)]
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(names)}")
    parser.add_argument("--nodes", type=int, default=100_000)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"there is no case {unknown.pop()}")
    chosen = options.cases or names
    steep = []
    for graph in (build for build in GRAPHS if build.__name__ in chosen):
        small, large = measure(graph, options.nodes // GROWTH), measure(graph, options.nodes)
        print(
            f"{graph.__name__:14} {options.nodes // GROWTH} nodes: {spell(small)},",
            f"{options.nodes} nodes: {spell(large)}",
            flush=True,
        )
        if any(more > MOST_GROWTH * less for less, more in zip(small, large, strict=True)):
            steep.append(graph.__name__)
    for model in (build for build in TENSORS if build.__name__ in chosen):
        print(f"{model.__name__:14} {spell(measure(model))}", flush=True)
    if steep:
        sys.exit(f"error: costs grow faster than the graph for {', '.join(steep)}")


if __name__ == "__main__":
    main()
