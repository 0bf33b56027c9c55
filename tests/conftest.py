"""Fixtures for the end-to-end tests: the built command, and the outside test cases."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FERRULE_BUILD") or REPOSITORY / "build").resolve()

sys.path.insert(0, str(BUILD / "python"))  # the package under test
os.environ["FERRULE_CACHE"] = "off"


@pytest.fixture(scope="session")
def build_folder():
    """The build under test: FERRULE_BUILD, or build/."""
    return BUILD


def warns_about_a_schedule(line):
    return "warning" in line and "schedule" in line


@pytest.fixture(scope="session")
def ferrule(build_folder):
    """Runs the command, as in `ferrule("run", model, cwd=folder)`, and returns the process.

    The exit status is the test's to judge. A signal, a time-out or a schedule that the checker
    refused fails any test. Keywords go to `subprocess.run`; `env` adds to the environment.
    """
    command = build_folder / "ferrule"
    if not command.exists():
        pytest.fail(f"{command} does not exist: run make")

    def run(*arguments, timeout=120, env=None, text=True, **options):
        words = [str(command), *map(str, arguments)]
        shown = " ".join(words)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        try:
            process = subprocess.run(
                words,
                capture_output=True,
                text=text,
                timeout=timeout,
                env={**os.environ, **(env or {})},
                **options,
            )
        except subprocess.TimeoutExpired:
            pytest.fail(f"{shown} ran for more than {timeout} s")
        errors = process.stderr if text else process.stderr.decode(errors="replace")
        if process.returncode < 0:
            pytest.fail(f"{shown} died: {signal.strsignal(-process.returncode)}\n{errors}")
        if any(map(warns_about_a_schedule, errors.splitlines())):
            pytest.fail(f"{shown} built a schedule that the checker refused\n{errors}")
        return process

    return run


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds the outside cases/ and corpus/."""
    folder = os.environ.get("FERRULE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the outside test cases: point FERRULE_TEST_DATA at their folder")
    return Path(folder).resolve()
