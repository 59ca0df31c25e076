"""Finds and freezes the processes that a test has started, through Linux's /proc."""

import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or prlimit")


def descendants(pid):
    found = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def state_of(pid):
    """Its letter in ps. One that is gone counts as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@contextmanager
def frozen(*pids):
    def signal_each(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    signal_each(signal.SIGSTOP)
    try:
        yield
    finally:
        signal_each(signal.SIGCONT)


def runs_a_loop(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return any("eventpoll" in str(file.readlink()) for file in Path(f"/proc/{pid}/fd").iterdir())
    return False


def established_connections():
    """The local and the remote end of each, as the kernel writes them: ADDRESS:PORT in hexadecimal."""
    rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
    return {(local, remote) for _, local, remote, state, *_ in rows if state == "01"}
