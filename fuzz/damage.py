"""Runs cut and bit-flipped models and modules through the command: `python -m fuzz.damage`.

Each must give a result, or a message and status 2 or 3, within 8 GiB and 20 s.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fuzz.seeds import REPOSITORY

# The seconds are those of the processor, which do not depend on what else the machine is doing.
CAPS = ["prlimit", f"--as={8 << 30}", "--cpu=20", "--core=0"]
LONGEST_WAIT_S = 600


@dataclass
class Sample:
    name: str
    content: bytes
    inputs: list[str]  # flags, whose files are in `folder`
    folder: Path


def samples_of(command: Path, case: Path) -> Iterator[Sample]:
    """The model of a case folder, and its IR text and module where it has them."""
    model = next(path for path in case.glob("model.*") if path.suffix != ".data")
    flags = min(case.glob("run_module_io_flags*.txt")).read_text().splitlines()
    inputs = [flag for flag in flags if flag.startswith(("--input", "--function"))]
    yield Sample(model.name, model.read_bytes(), inputs, case)
    ways = {"model.ir": ["inspect", "--stage=import"], "model.frl": ["compile", "-o", "-"]}
    for name, words in ways.items():
        made = subprocess.run([command, *words, model], capture_output=True).stdout
        if made and (name == "model.frl" or b" elided" not in made):
            yield Sample(name, made, inputs, case)


def damaged(content: bytes, generator: random.Random) -> bytes:
    """Half of all flips are near an end, since weights fill the middle of most files."""
    if generator.random() < 0.2:
        return content[: generator.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(generator.choice([1, 1, 1, 2, 8])):
        reach = generator.choice([len(content), min(len(content), 2048)])
        changed[generator.randrange(-reach, reach)] ^= 1 << generator.randrange(8)
    return bytes(changed)


def ending(command: Path, sample: Sample, path: Path) -> str:
    """Runs the file at `path` in the sample's place. Gives "ran", "refused" or what is wrong."""
    process = subprocess.run(
        [*CAPS, command, "run", path, "--threads=1", *sample.inputs],
        cwd=sample.folder,
        env={**os.environ, "FERRULE_CACHE": "off"},
        capture_output=True,
        timeout=LONGEST_WAIT_S,
    )
    said = process.stderr.decode(errors="replace")
    if process.returncode == 0:
        return "ran"
    if process.returncode in (2, 3) and "error: " in said:
        return "refused"
    return f"status {process.returncode}: {said[:400]}"


def try_cases(command: Path, cases: list[Path], count: int, seed: int, keep: Path) -> Counter[str]:
    """Tries each sample `count` times. A file that ends badly is printed and copied to `keep`."""
    generator, endings = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for sample in (sample for case in cases for sample in samples_of(command, case)):
            path = Path(scratch) / sample.name
            for _ in range(count):
                path.write_bytes(damaged(sample.content, generator))
                outcome = ending(command, sample, path)
                if outcome not in ("ran", "refused"):
                    keep.mkdir(parents=True, exist_ok=True)
                    kept = shutil.copy(path, keep / f"{seed}-{endings.total()}-{sample.name}")
                    print(f"{kept}, from {sample.folder}: {outcome}", flush=True)
                    outcome = "failed"
                endings[outcome] += 1
    return endings


def cases_below(folder: Path) -> list[Path]:
    return sorted({path.parent for path in folder.rglob("run_module_io_flags*.txt")})


def own_cases() -> list[Path]:
    return cases_below(REPOSITORY / "examples") + cases_below(REPOSITORY / "tests" / "old_archives")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz.damage", description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="tries of each of our own files")
    parser.add_argument("--outside", type=int, default=300, help="how many outside cases to add")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build")
    options = parser.parse_args()
    command, keep = options.build.resolve() / "ferrule", options.build.resolve() / "damaged"
    endings = try_cases(command, own_cases(), options.count, options.seed, keep)
    if folder := os.environ.get("FERRULE_TEST_DATA"):
        cases = cases_below(Path(folder).resolve())
        cases = random.Random(options.seed).sample(cases, min(options.outside, len(cases)))
        endings += try_cases(command, cases, 8, options.seed + 1, keep)
    print(f"{endings['ran']} ran, {endings['refused']} were refused, {endings['failed']} failed")
    return 1 if endings["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
