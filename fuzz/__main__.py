"""Runs the readers' fuzz targets: `python -m fuzz [TARGET...] [--seconds N]`."""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import LARGEST_SEED, REPOSITORY, TARGETS, outside_seeds, seed_folder


def fuzz(folder: Path, target: str, seeds: Path, seconds: int) -> bool:
    """Runs one target, prints its line, and says whether it found nothing."""
    corpus, log = folder / "corpus" / target, folder / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    words = [folder / "fuzz_readers", f"--target={target}", corpus, seeds]
    words += [f"-max_total_time={seconds}", f"-max_len={LARGEST_SEED}", "-len_control=0"]
    words += ["-timeout=60", "-print_final_stats=1", f"-artifact_prefix={folder}/{target}-"]
    if outside := outside_seeds(target):
        listing = folder / f"{target}.outside"
        listing.write_text(",".join(map(str, outside)))
        words.append(f"-seed_inputs=@{listing}")
    start = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, words)), cwd=REPOSITORY, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    said = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", said) or ["?"]
    edges = re.findall(r" cov: (\d+)", said) or ["?"]
    print(
        f"{target}: {f'FAILED, see {log}' if status else 'no finding'}; {runs[-1]} runs,",
        f"{edges[-1]} edges, {time.monotonic() - start:.0f} s,",
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU",
        flush=True,
    )
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=1, help="targets that run at once")
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build")
    parser.add_argument("--fuzz-build", type=Path, default=REPOSITORY / "build-fuzz")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; there are {', '.join(TARGETS)}")
    folder, command = options.fuzz_build.resolve(), options.build.resolve() / "ferrule"
    seeds = {
        target: seed_folder(folder / "seeds", target, command)
        for target in options.targets or TARGETS
    }
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda t: fuzz(folder, t, seeds[t], options.seconds), seeds))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
