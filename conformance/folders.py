"""Runs case folders, as `ferrule test` reads them, and says how each one ended."""

import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from conformance.suite import Outcome
from tools.command import BUILD, FERRULE

# Where suites keep the case folders that they write.
WORK = BUILD / "conformance"

BATCH = 50
SECONDS_FOR_A_BATCH = 600
LAST_LINE = re.compile(r"^(pass|FAIL) .*\n", re.MULTILINE)
DIFFERENCE = re.compile(r"error: result \d+ \(.*\) (differs in|is .* was expected)")
FAULT = re.compile(r"internal error|fault of|warning.*schedule")


def judge(last_line: str, messages: str, folder: Path) -> Outcome:
    ending = last_line.strip().removeprefix(f"FAIL {folder}")
    if FAULT.search(messages):
        return Outcome("broke", messages)
    if last_line.startswith("pass"):
        return Outcome("passed")
    if ending or "error:" not in messages:
        return Outcome("broke", f"{messages}{ending}")
    return Outcome("differs" if DIFFERENCE.search(messages) else "refused", messages)


def run_batch(folders: Sequence[Path], flags: Sequence[str]) -> list[Outcome]:
    """Stops after the first case that does not end."""
    with subprocess.Popen(
        [FERRULE, "test", *flags, *folders],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env={**os.environ, "FERRULE_CACHE": "off"},
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=SECONDS_FOR_A_BATCH)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate()[0]
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    outcomes, start = [], 0
    for folder, line in zip(folders, LAST_LINE.finditer(output), strict=False):
        outcomes.append(judge(line[0], output[start : line.start()], folder))
        start = line.end()
    if len(outcomes) < len(folders):
        outcomes.append(Outcome("broke", f"{output[start:]}it did not end"))
    return outcomes


def run_folders(folders: Sequence[Path], device: str, *flags: str) -> dict[str, Outcome]:
    """The outcomes by folder name. Each folder is one case. The flags go to `ferrule test`."""
    outcomes: list[Outcome] = []
    while len(outcomes) < len(folders):
        batch = folders[len(outcomes) : len(outcomes) + BATCH]
        outcomes += run_batch(batch, [f"--device={device}", *flags])
    return {folder.name: outcome for folder, outcome in zip(folders, outcomes, strict=True)}
