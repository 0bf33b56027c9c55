"""Builds what the peers compile ahead of time, and keeps it in the model's case folder.

`python -m bench` builds what it lacks. This command only builds, so that it can run beforehand.
"""

import argparse
import contextlib
import importlib.metadata
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import cases, machine, options
from bench.peers import PEERS
from bench.peers.peer import Job, Peer, Setting
from tools.command import REPOSITORY

RECORD_FILE = "build.json"
GRACE_SECONDS = 5  # between the signal that says that time is up and the one that kills
WALL_SECONDS_PER_CPU_SECOND = 20  # a build that is stuck, not merely starved, ends at this


@dataclass(frozen=True)
class Build:
    """How a build ended. A failure is kept too, so that it is not paid for in every run."""

    seconds: machine.Seconds
    failure: str | None = None


def peer_folder(peer: Peer, case: Path, threads: int) -> Path:
    """A new export, version, kind of processor or thread count starts with an empty folder."""
    version = importlib.metadata.version(peer.package)
    return case / "peers" / f"{peer.key}-{version}-{machine.feature_digest()}-{threads}"


def job_for(peer: Peer, setting: Setting, case: Path, threads: int) -> Job:
    return Job(case, peer_folder(peer, case, threads) / setting.artefact, threads)


def peer_command(action: str, peer: Peer, setting: Setting, job: Job) -> list[str]:
    words = [action, peer.key, setting.name, job.case, job.artefact, job.threads]
    return [sys.executable, "-m", "bench.peer_process", *map(str, words)]


def peer_environment(threads: int) -> dict[str, str]:
    return os.environ | dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))


def explain_failure(status: int, errors: str) -> str:
    """The first line that names an error, without the paths of this machine."""
    errors = re.sub(r"\x1b\[[\d;]*m|\d{4}-\d\d-\d\d [\d:.]+", "", errors)  # colours, times
    lines = [line.strip() for line in errors.splitlines() if not line.startswith("error: status")]
    named = [line for line in lines if re.search(r"(?i)(error|exception)]? ?:", line)]
    if not named:
        return f"it ended with status {status}"
    words = [word for word in named[0].split() if not word.lstrip("'\"(").startswith("/")]
    return " ".join(words)[:160]


def read_build(job: Job) -> Build | None:
    """None if the build has not been tried, or was interrupted."""
    if not (job.artefact / RECORD_FILE).exists():
        return None
    record = json.loads((job.artefact / RECORD_FILE).read_text())
    return Build(machine.Seconds(**record["seconds"]), record["failure"])


def run_build(command: Sequence[str], threads: int, limit_s: int) -> Build:
    """Each process of the build may use `limit_s` seconds of processor time."""
    used = machine.Seconds()
    with (
        used.counting(),
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=REPOSITORY,
            # Workers that spin would add to the processor time, all the more on a busy machine.
            env=peer_environment(threads) | {"OMP_WAIT_POLICY": "PASSIVE"},
            process_group=0,
        ) as process,
    ):
        try:
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (limit_s, limit_s + GRACE_SECONDS))
            output, errors = process.communicate(timeout=WALL_SECONDS_PER_CPU_SECOND * limit_s)
        except subprocess.TimeoutExpired:
            return Build(used, f"not compiled after {WALL_SECONDS_PER_CPU_SECOND * limit_s} s")
        finally:
            with contextlib.suppress(ProcessLookupError):  # the compilers that it started, too
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == 0:
        return Build(machine.Seconds(**json.loads(output.splitlines()[-1])))
    if process.returncode == -signal.SIGXCPU or f"status -{signal.SIGXCPU:d} " in errors:
        return Build(used, f"not compiled after {limit_s} s of processor time")
    return Build(used, explain_failure(process.returncode, errors))


def build(peer: Peer, setting: Setting, job: Job, limit_s: int) -> Build:
    options.progress(f"Building {job.case.name} for {peer.title} ({setting.name})")
    shutil.rmtree(job.artefact, ignore_errors=True)
    job.artefact.mkdir(parents=True)
    outcome = run_build(peer_command("build", peer, setting, job), job.threads, limit_s)
    if outcome.failure:
        shutil.rmtree(job.artefact)
        job.artefact.mkdir()
    cases.write_whole(job.artefact / RECORD_FILE, json.dumps(asdict(outcome)))
    seconds = f"{outcome.seconds.cpu:.0f} s of processor time in {outcome.seconds.wall:.0f} s"
    options.progress(f"  {outcome.failure or 'done'}: {seconds}")
    return outcome


def build_missing(arguments: argparse.Namespace, retry: bool = False) -> None:
    """Every model gets each peer's likeliest setting before any model gets a second one."""
    wanted = [
        (rank, PEERS[key], setting, cases.models_folder() / model)
        for model in arguments.models
        for key in options.peers_for(model, arguments)
        for rank, setting in enumerate(PEERS[key].settings(model))
        if setting.build
    ]
    for _, peer, setting, case in sorted(wanted, key=lambda row: row[0]):
        job = job_for(peer, setting, case, arguments.threads)
        earlier = read_build(job)
        if not earlier or (retry and earlier.failure):
            build(peer, setting, job, arguments.build_limit)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.artefacts", description=__doc__)
    options.add_choices(parser)
    parser.add_argument("--retry", action="store_true", help="try failed builds again")
    arguments = options.parse(parser)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that a build is ended too
    options.export_missing(arguments.models)
    build_missing(arguments, arguments.retry)


if __name__ == "__main__":
    main()
