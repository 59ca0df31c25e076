"""Cores, CPU time and memory of the processes under test. Linux only."""

import os
from collections.abc import Iterator
from pathlib import Path

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]


def on_core(core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core)]


def family(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def cpu_seconds(*pids: int) -> float:
    """User and system time, with that of the processes' children."""
    stats = (Path(f"/proc/{member}/stat").read_text() for pid in pids for member in family(pid))
    return sum(int(ticks) for stat in stats for ticks in stat.rpartition(")")[2].split()[11:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


def own_peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def peak_megabytes(pid: int) -> float:
    """With that of the process's children, as granian's worker is one."""
    return sum(map(own_peak_megabytes, family(pid)))
