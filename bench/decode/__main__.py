"""Times GPT-2's prefill and decode beside llama.cpp and ONNX Runtime, after checking each."""

import argparse
import datetime

import numpy as np

import ferrule
from bench import machine
from bench.decode import llama_cpp, model, onnx_runtime, ours, report
from bench.decode.engine import PHASES, WIDTHS, Engine
from bench.report import write_part
from bench.results import OURS, Entry, Results
from tools.command import REPOSITORY

ENGINES = {
    OURS: ours.engines,
    llama_cpp.KEY: llama_cpp.engines,
    llama_cpp.REBUILT: llama_cpp.rebuilt_engines,
    onnx_runtime.KEY: onnx_runtime.engines,
}
VERSIONS = {
    OURS: ferrule.__version__,
    llama_cpp.KEY: f"b{llama_cpp.BUILD}",
    onnx_runtime.KEY: onnx_runtime.VERSION,
}
FAR_BEHIND = 2  # a peer that takes this many times as long as another is not timed again
BEGIN = "<!-- `make bench-decode BENCH_ARGS=--publish` writes what follows. -->"
TOLERANCES = {"f32": 0.01, "int8": 0.2, "int4": 0.6}  # unrelated scores would be off by 1.4


def error_of(engine: Engine) -> float:
    """The distance from PyTorch's scores, as a share of their deviation. Softmax ignores a mean."""
    tokens, expected = model.tokens(), model.expected_scores()
    few = engine.scores(tokens[: model.FEW_TOKENS], at_once=False)
    scores = np.stack([few, engine.scores(tokens[: model.PROMPT], at_once=True)])
    return float(((scores - expected).std(axis=-1) / expected.std(axis=-1)).max(axis=1).min())


def best_for_each_phase(
    width: str, settings: list[Engine], threads: int
) -> dict[str, tuple[Engine, Entry]]:
    errors = {engine: error_of(engine) for engine in settings}
    right = [engine for engine in settings if errors[engine] <= TOLERANCES[width]]
    trials = {engine: engine.time(PHASES) for engine in right if len(right) > 1}
    chosen = {}
    for phase in PHASES:
        engine = min(trials, key=lambda e: trials[e][phase]) if trials else (right or settings)[0]
        entry = Entry(report.name_of(width, phase), engine.key, threads, engine.setting)
        entry.error, entry.facts["weight_bytes"] = errors[engine], engine.weight_bytes
        entry.failure = None if right else "wrong results"
        chosen[phase] = engine, entry
    return chosen


def is_worth_timing(entry: Entry, entries: list[Entry]) -> bool:
    if entry.engine == OURS or not entry.is_timed():
        return not entry.failure
    peers = [e for e in entries if e.model == entry.model and e.engine != OURS and e.is_timed()]
    return entry.median_ms() < FAR_BEHIND * min(map(Entry.median_ms, peers))


def measure(width: str, keys: list[str], threads: int, rounds: int) -> list[Entry]:
    turns: dict[Engine, dict[str, Entry]] = {}
    for key in keys:
        settings = ENGINES[key](width, threads)
        for phase, (engine, entry) in best_for_each_phase(width, settings, threads).items():
            turns.setdefault(engine, {})[phase] = entry
    entries = [entry for phases in turns.values() for entry in phases.values()]
    others = machine.OtherPrograms()
    for number in range(rounds):
        for engine in reversed(turns) if number % 2 else turns:  # nobody always goes first
            phases = [phase for phase, e in turns[engine].items() if is_worth_timing(e, entries)]
            for phase, milliseconds in (engine.time(phases) if phases else {}).items():
                turns[engine][phase].add_round(milliseconds, milliseconds, 1)
    for entry in entries:
        entry.run, entry.disturbed = datetime.date.today().isoformat(), others.were_busy()
    return entries


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.decode", description=__doc__)
    peers = report.PEERS
    parser.add_argument("--widths", nargs="+", choices=WIDTHS, default=WIDTHS)
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--publish", action="store_true", help="write the tables into docs/")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be 1 or more")

    keys, threads = [OURS, *arguments.peers], arguments.threads
    versions = {key: number for key, number in VERSIONS.items() if key in keys}
    results = Results(machine.describe_processor(), threads, versions)
    results.limits = [machine.measure_limits(threads)]
    for width in arguments.widths:
        print(f"Timing {width}", flush=True)
        results.merge(measure(width, keys, threads, arguments.rounds))
    tables = report.all_tables(results)
    print(f"\n{tables}")
    if any(entry.failure for entry in results.entries if entry.engine == OURS):
        raise SystemExit("error: Ferrule's results are wrong")
    if arguments.publish:
        write_part(REPOSITORY / "docs" / "benchmarks.md", BEGIN, tables)


if __name__ == "__main__":
    main()
