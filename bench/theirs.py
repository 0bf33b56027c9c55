"""A peer's side of a benchmark: finding its fastest setting that is right, and timing that."""

import json
import select
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from bench import artefacts, cases, machine
from bench.peers.peer import Job, Peer, Setting
from bench.results import Entry
from bench.rounds import LONG_CALL_MS
from tools.command import REPOSITORY

DROPPED_FILE = "dropped.json"
ANSWER_LIMIT_SECONDS = 120
AUDITION_MS = 400


class PeerError(Exception):
    """The peer's process failed, or gave wrong results."""


class Contender:
    """A peer's process, which loads the model once and sleeps between its rounds."""

    def __init__(self, peer: Peer, setting: Setting, job: Job) -> None:
        self.entry = Entry(job.case.name, peer.key, job.threads, setting.name)
        self.case, self.call_ms = job.case, 0.0
        self.resources = ExitStack()
        self.errors = self.resources.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self.process = subprocess.Popen(
            artefacts.peer_command("serve", peer, setting, job),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            cwd=REPOSITORY,
            env=artefacts.peer_environment(job.threads),
        )
        self.resources.enter_context(self.process)
        self.resources.callback(self.process.kill)

    def close(self) -> None:
        """The end of its input asks the process to leave, and so to remove its temporary files."""
        assert self.process.stdin
        self.process.stdin.close()
        with self.resources, suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=5)

    def answer(self) -> dict[str, float]:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], ANSWER_LIMIT_SECONDS)[0]:
            self.process.kill()
            raise PeerError(f"no result after {ANSWER_LIMIT_SECONDS} s")
        if not (line := self.process.stdout.readline()):
            status = self.process.wait()
            self.errors.seek(0)
            raise PeerError(artefacts.explain_failure(status, self.errors.read()))
        answer: dict[str, float] = json.loads(line)
        self.entry.peak_bytes = int(answer["peak_bytes"])
        return answer

    def ask(self, runs: int) -> dict[str, float]:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the missing answer will say why
            self.process.stdin.write(b"%d\n" % runs)
        timing = self.answer()
        self.call_ms = timing["median_ms"]
        return timing

    def start(self) -> None:
        """Waits for the first results, which must be right."""
        first = self.answer()
        if not first["error"] <= cases.error_limit(self.case):
            raise PeerError(f"wrong results: the error is {first['error']:.2g}")
        self.entry.error, self.call_ms = first["error"], first["first_ms"]
        self.entry.first_result_s = first["load_s"] + first["first_ms"] / 1e3
        self.entry.compile = machine.Seconds(first["load_s"], first["load_cpu_s"])

    def audition(self) -> None:
        """Makes `call_ms` good enough to choose a setting by."""
        if self.call_ms < LONG_CALL_MS:
            self.ask(max(2, round(AUDITION_MS / self.call_ms)))

    def time_round(self, runs: int) -> None:
        try:
            timing = self.ask(runs)
            self.entry.add_round(timing["median_ms"], timing["min_ms"], runs)
        except PeerError as error:
            self.entry.failure = str(error)


class Audition:
    """Tries a peer's settings on one model. Those that lose are not tried in later runs."""

    def __init__(self, peer: Peer, case: Path, threads: int, again: bool = False) -> None:
        self.peer, self.case, self.threads = peer, case, threads
        self.file = artefacts.peer_folder(peer, case, threads) / DROPPED_FILE
        self.dropped: dict[str, str] = {}  # the reason for each setting
        if self.file.exists() and not again:
            self.dropped = json.loads(self.file.read_text())
        self.unbuilt: dict[str, str] = {}
        self.compile_times: list[machine.Seconds] = []
        self.best: Contender | None = None

    def candidates(self) -> list[tuple[Setting, Job]]:
        found = []
        for setting in self.peer.settings(self.case.name):
            job = artefacts.job_for(self.peer, setting, self.case, self.threads)
            if setting.build:
                build = artefacts.read_build(job)
                if not build or build.failure:
                    self.unbuilt[setting.name] = (build and build.failure) or "not built"
                    continue
                self.compile_times.append(build.seconds)
            if setting.name not in self.dropped:
                found.append((setting, job))
        return found

    def hold(self) -> None:
        candidates, lost, others = self.candidates(), {}, machine.OtherPrograms()
        for setting, job in candidates:
            contender = Contender(self.peer, setting, job)
            try:
                contender.start()
                if len(candidates) > 1:
                    contender.audition()
            except PeerError as error:
                lost[setting.name] = str(error)
                contender.close()
                continue
            if not self.best:
                self.best = contender
                continue
            self.best, loser = sorted((self.best, contender), key=lambda one: one.call_ms)
            lost[loser.entry.setting] = f"slower: {loser.call_ms:.4g} ms"
            loser.close()
        self.dropped |= lost
        # On a busy machine the wrong one may have won, or a sound one have run out of time.
        if lost and not others.were_busy():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            cases.write_whole(self.file, json.dumps(self.dropped))

    def entry(self) -> Entry:
        """The winner's entry, or one that says why there is no winner."""
        passed_over = self.dropped | self.unbuilt
        entry = self.best.entry if self.best else Entry(self.case.name, self.peer.key, self.threads)
        entry.passed_over = passed_over
        if not self.best:
            entry.failure = next(iter(passed_over.values()), "it cannot read this kind of model")
        if self.peer.compiles_ahead:
            entry.compile = min(self.compile_times, key=lambda seconds: seconds.cpu, default=None)
        return entry
