"""Holds the importers to PyTorch on seeded random programs. docs/debugging.md describes it."""

import argparse
import faulthandler
import logging
import sys
import time
import warnings

import torch

from conformance.random_programs.chains import random_chain
from conformance.random_programs.judge import Judge
from conformance.random_programs.routes import ROUTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)
    chains = [random_chain(options.first + i) for i in range(options.count)]
    judges = [Judge(name) for name in options.routes]
    for judge in judges:
        start, batch = time.process_time(), ROUTES[judge.name].batch
        for first in range(0, len(chains), batch):
            known = len(judge.findings)
            judge.check(chains[first : first + batch])
            for finding in judge.findings[known:]:
                print(finding, end="\n\n", flush=True)
        print(
            f"{judge.name}: {judge.passed} passed, {len(judge.findings)} failed,",
            f"{judge.set_aside} set aside, in {time.process_time() - start:.0f} s",
            flush=True,
        )
    sys.exit(any(judge.findings for judge in judges))


if __name__ == "__main__":
    main()
