"""Runs the conformance suites. A suite that runs whole and agrees with its list of known failures
rewrites its section of docs/operators.md.
"""

import argparse
import random
import re
import sys
from collections.abc import Sequence

from conformance import known, page
from conformance.onnx_backend import OnnxBackend
from conformance.onnx_corpus import OnnxCorpus
from conformance.opinfo import OpInfo
from conformance.suite import Suite

SUITES: Sequence[Suite] = (OnnxBackend(), OnnxCorpus(), OpInfo())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    names = [suite.name for suite in SUITES]
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--match", default="", help="only the cases whose names match this")
    parser.add_argument("--part", type=float, default=1.0, help="only this fraction of the cases")
    parser.add_argument("--seed", type=int, default=0, help="chooses that part")
    return parser.parse_args()


def choose(cases: Sequence[str], match: str, part: float, seed: int) -> list[str]:
    """Whether a case is in the part depends on its own name, and not on the other cases."""
    return [
        name
        for name in cases
        if re.search(match, name) and random.Random(f"{seed} {name}").random() < part
    ]


def main() -> int:
    arguments = parse_arguments()
    sections: dict[str, str | None] = dict.fromkeys(suite.title for suite in SUITES)
    wrong = 0
    for suite in (suite for suite in SUITES if suite.name in arguments.suites):
        cases = suite.cases()
        if not cases:
            print(f"{suite.name}: skipped: point FERRULE_TEST_DATA at the outside test cases")
            continue
        chosen = choose(cases, arguments.match, arguments.part, arguments.seed)
        outcomes = suite.run(chosen, arguments.device)
        faults = known.disagreements(outcomes, known.read(suite.name), set(cases))
        for fault in faults:
            print(f"{suite.name}: {fault}")
        summary = f"{page.score(outcomes.values())} pass; {len(faults)} disagree with"
        print(f"{suite.name}: {summary} conformance/known/{suite.name}.txt", flush=True)
        wrong += len(faults)
        if not faults and len(chosen) == len(cases) and arguments.device == "cpu":
            sections[suite.title] = suite.describe(outcomes)
    if any(sections.values()):
        page.PAGE.write_text(page.updated(page.PAGE.read_text(), sections))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
