"""Prints saved results, and can write them into the manual: `python -m bench.report`."""

import argparse
from pathlib import Path

from bench import cases, chart, tables
from bench.results import Results
from tools.command import BUILD, REPOSITORY

BEGIN = "<!-- `make bench BENCH_ARGS=--publish` writes what follows. -->"
END = "<!-- End of the written part. -->"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=BUILD / "benchmarks.json",
        metavar="FILE",
        help="where results are kept (default: benchmarks.json in the build folder)",
    )
    parser.add_argument(
        "--publish", action="store_true", help="write the tables, chart and results into docs/"
    )


def write_part(page: Path, mark: str, text: str) -> None:
    """Replaces what stands between the mark and the next END."""
    before, begin, rest = page.read_text().partition(mark)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise SystemExit(f"error: {page} lacks the marks {mark} and {END}")
    cases.write_whole(page, f"{before}{mark}\n\n{text}\n\n{END}{after}")


def publish(results: Results, docs: Path) -> None:
    picture = "![The speed of each engine on the main models](speed.svg)"
    write_part(docs / "benchmarks.md", BEGIN, f"{picture}\n\n{tables.all_tables(results)}")
    cases.write_whole(docs / "speed.svg", chart.draw(results))
    results.save(docs / "benchmarks.json")


def show(results: Results, should_publish: bool) -> None:
    print(f"\n{tables.all_tables(results)}")
    if should_publish:
        publish(results, REPOSITORY / "docs")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    add_arguments(parser)
    arguments = parser.parse_args()
    show(Results.load(arguments.results), arguments.publish)


if __name__ == "__main__":
    main()
