"""Facts about this machine and this process."""

import hashlib
import json
import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tools.command import BUILD, output_of


def cores() -> int:
    return len(os.sched_getaffinity(0))


def processor_fact(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def describe_processor() -> str:
    features = processor_fact("flags").split()
    notable = [name for name in ("avx2", "avx512f", "avx512_vnni", "amx_tile") if name in features]
    family = f"family {processor_fact('cpu family')}, model {processor_fact('model')}"
    return f"{processor_fact('model name')} ({', '.join([family, *notable])})"


def feature_digest() -> str:
    """Differs between processors that could not run each other's native code."""
    return hashlib.sha256(processor_fact("flags").encode()).hexdigest()[:8]


def measure_limits(threads: int) -> dict[str, float]:
    limits: dict[str, float] = json.loads(output_of([BUILD / "machine_limits", threads]))
    return limits


def own_memory(field: str) -> int:
    """In bytes. VmRSS is what is resident now, and VmHWM its peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def forget_own_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


@dataclass
class Seconds:
    wall: float = 0.0
    cpu: float = 0.0  # over all threads, and over the child processes that have ended

    @contextmanager
    def counting(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        yield
        self.wall += time.perf_counter() - wall
        self.cpu += sum(os.times()[:4]) - cpu


def busy_seconds() -> float:
    """Processor time spent on our cores since the machine started, or taken by its host."""
    names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    user, nice, system, steal = 1, 2, 3, 8
    ticks = sum(int(row[i]) for row in rows if row[0] in names for i in (user, nice, system, steal))
    return ticks / os.sysconf("SC_CLK_TCK")


def family_seconds() -> float:
    """Processor time spent by this process and by its children, ended or living."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # the process has ended
            fields = stat.read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15])) if int(fields[1]) == os.getpid() else 0
    return sum(os.times()[:4]) + ticks / os.sysconf("SC_CLK_TCK")


class OtherPrograms:
    """Watches, from its creation on, how much of the machine goes to programs that are not ours."""

    BUSY_SHARE = 0.1

    def __init__(self) -> None:
        self.start, self.seconds = time.perf_counter(), busy_seconds() - family_seconds()

    def were_busy(self) -> bool:
        used = busy_seconds() - family_seconds() - self.seconds
        return used > self.BUSY_SHARE * cores() * max(1.0, time.perf_counter() - self.start)
