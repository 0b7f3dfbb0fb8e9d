"""Processor time and memory, from /proc. MB is 10^6 bytes."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bench.report import Json

TICK = 1 / os.sysconf("SC_CLK_TCK")


class Usage(NamedTuple):
    parent: int
    own_s: float
    reaped_s: float


def usage(pid: int) -> Usage:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1].split()
    user, system, reaped_user, reaped_system = (int(ticks) * TICK for ticks in fields[11:15])
    return Usage(int(fields[1]), user + system, reaped_user + reaped_system)


def cpu_s(pid: int) -> float:
    """Finer than `usage`, which counts in ticks. The clock's id is the one that `clock_getcpuclockid` gives."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, field: str) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def describe() -> Json:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {"processor": next(models, os.uname().machine), "cores": os.cpu_count(), "memory_gb": memory / 1e9}


def _family_s(root: int) -> float:
    """The time of a process and of all its descendants, living or reaped."""
    usages, children = {}, defaultdict(list)
    for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal()):
        with suppress(OSError, IndexError):  # It ended meanwhile.
            usages[pid] = usage(pid)
            children[usages[pid].parent].append(pid)
    family = [root]
    for pid in family:
        family.extend(children[pid])
    return sum(usages[pid].own_s + usages[pid].reaped_s for pid in family)


def _others_s() -> float:
    with Path("/proc/stat").open() as stat:
        user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, stat.readline().split()[1:9])
    return (user + nice + system + irq + softirq + steal) * TICK - _family_s(os.getpid())


class Meter:
    """What the server, and everything that is no part of the benchmark, have used since this was made."""

    def __init__(self, server: int, database: int | None) -> None:
        self._server, self._database = server, database
        self._database_s = _family_s(database) if database else 0.0
        self._began, self._others, self._usage = time.monotonic(), _others_s(), usage(server)
        self._own = time.process_time()

    def read(self) -> Json:
        now = usage(self._server)
        database = {"postgres_cpu_s": _family_s(self._database) - self._database_s} if self._database else {}
        return {
            **database,
            "server_cpu_s": now.own_s - self._usage.own_s,
            "server_git_cpu_s": now.reaped_s - self._usage.reaped_s,
            "bench_cpu_s": time.process_time() - self._own,
            "other_cores": max(0.0, _others_s() - self._others) / (time.monotonic() - self._began),
        }
