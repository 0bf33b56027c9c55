"""Times Ferrule beside its peers on real models, after checking everybody's results."""

import argparse
import importlib.metadata
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench import artefacts, cases, catalog, machine, options, ours, report, rounds, theirs
from bench.options import positive, progress
from bench.peers import PEERS
from bench.results import OURS, Entry, Results
from tools.command import BUILD, ferrule


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    options.add_choices(parser)
    report.add_arguments(parser)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument(
        "--budget",
        type=float,
        default=2.0,
        metavar="SECONDS",
        help="for one engine's timed calls on one model (default: %(default)s)",
    )
    parser.add_argument("--fresh", action="store_true", help="drop the saved results first")
    parser.add_argument("--no-build", action="store_true", help="skip what is not built yet")
    parser.add_argument("--audition", action="store_true", help="try dropped settings again")
    arguments = options.parse(parser)
    if not 0 < arguments.budget < float("inf"):
        parser.error("--budget must be a positive number of seconds")
    return arguments


def open_results(arguments: argparse.Namespace) -> Results:
    results = Results(machine.describe_processor(), arguments.threads)
    if arguments.fresh or not arguments.results.exists():
        return results
    saved = Results.load(arguments.results)
    if (saved.processor, saved.threads) != (results.processor, results.threads):
        raise SystemExit(
            f"error: {arguments.results} is from {saved.threads} threads of {saved.processor}: "
            "pass --fresh to replace it, or name another file with --results"
        )
    return saved


def measure_limits(results: Results) -> None:
    """Noise only ever lowers a limit, so each keeps the best value that any merged run has seen."""
    progress("Measuring the machine's limits")
    now = [machine.measure_limits(threads) for threads in sorted({1, results.threads})]
    results.limits = [
        {key: max(value, before[key]) for key, value in limits.items()}
        for limits, before in zip(now, results.limits or now, strict=True)
    ]


def measure(model: str, arguments: argparse.Namespace, stack: ExitStack) -> list[Entry]:
    case, threads = cases.models_folder() / model, arguments.threads
    # Modules take gigabytes, and /tmp may be memory.
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-")))
    is_compile_timed = model in catalog.MAIN or model in catalog.DEPTHS
    own = ours.prepare(case, threads, scratch, compilations=3 if is_compile_timed else 1)
    contenders: list[rounds.Contender] = [own]
    if model in catalog.THREAD_SCALING and threads > 1 and not own.entry.failure:
        contenders.append(ours.Contender(Entry(model, OURS, 1), case, own.module, own.call_ms))
    entries = [contender.entry for contender in contenders]
    os.sync()  # or the kernel writes the module out while we time it

    for key in options.peers_for(model, arguments):
        audition = theirs.Audition(PEERS[key], case, threads, again=arguments.audition)
        audition.hold()
        entries.append(audition.entry())
        if audition.best:
            stack.callback(audition.best.close)
            contenders.append(audition.best)

    others = machine.OtherPrograms()
    rounds.interleave(contenders, arguments.rounds, arguments.budget)
    disturbed = others.were_busy()
    for entry in entries:
        entry.disturbed = disturbed
    return entries


def summarize(entries: list[Entry]) -> str:
    return ", ".join(
        f"{entry.engine} " + (f"{entry.median_ms():.4g} ms" if entry.is_timed() else "not timed")
        for entry in entries
        if entry.threads == entries[0].threads
    )


def main() -> int:
    arguments = parse_arguments()
    results = open_results(arguments)
    options.export_missing(arguments.models)
    if not arguments.no_build:
        artefacts.build_missing(arguments)
    measure_limits(results)
    results.versions[OURS] = ferrule("--version").split()[1]
    run, status = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), 0
    for model in arguments.models:
        start = time.perf_counter()
        with ExitStack() as stack:
            entries = measure(model, arguments, stack)
        for entry in entries:
            entry.run = run
            if entry.engine != OURS:
                package = PEERS[entry.engine].package
                results.versions[entry.engine] = importlib.metadata.version(package)
            elif entry.failure:
                status = 1
        results.merge(entries)
        results.save(arguments.results)
        busy = ", on a busy machine" if entries[0].disturbed else ""
        progress(f"{model}: {summarize(entries)} ({time.perf_counter() - start:.0f} s{busy})")
    report.show(results, arguments.publish)
    return status


if __name__ == "__main__":
    sys.exit(main())
