"""Runs a program as a child that behaves as if it had been started directly.

The program leads a process group of its own. So a signal to ours, such as Ctrl-C, reaches it once and
not twice, and all that it has started can be ended with it.
"""

import os
import resource
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import Signals
from typing import NoReturn

from clusterbook.client.launcher import terminal

# A terminal sends these to a whole process group. The rest are meant for the program alone.
_FOR_THE_GROUP = {Signals[f"SIG{name}"] for name in ("INT", "QUIT", "HUP", "TSTP", "CONT", "WINCH")}
_FOR_THE_PROGRAM = {Signals[f"SIG{name}"] for name in ("TERM", "USR1", "USR2", "ALRM", "ABRT", "URG", "XCPU")}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
# It ignores what it can, since Slurm signals every process of a step.
_GUARD = """trap '' HUP INT QUIT TERM USR1 USR2 ALRM; read line || { kill -KILL "-$1"; rm -rf "$2"; }"""


def run(command: list[str], variables: Mapping[str, str], outputs: Mapping[int, int], folder: Path) -> int:
    """Returns the exit status, or minus the signal that ended the program.

    `outputs` gives descriptors to stand in for 1 and 2. `folder` is removed if this process is killed.
    """
    signals = _catch_signals()
    redirections = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in outputs.items()]
    pid = os.posix_spawnp(
        command[0], command, variables, file_actions=redirections, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
    )
    with _guarded(pid, folder):
        status = _wait(pid, signals)
        terminal.take_back(pid)
        return status


def end_as(status: int) -> NoReturn:
    """Ends this process as the program ended."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Or our core file would replace the program's.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(128 - status if status < 0 else status)  # A container's first process cannot signal itself.


def _catch_signals() -> int:
    """A descriptor from which to read each signal's number, whichever thread the signal has reached."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for number in _FOR_THE_GROUP | _FOR_THE_PROGRAM:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup. The program inherits that.
            signal.signal(number, lambda *_: None)
    return reader


def _wait(pid: int, signals: int) -> int:
    was_terminated = False
    while True:
        number = os.read(signals, 1)[0]
        if number != signal.SIGCHLD:
            was_terminated |= number == signal.SIGTERM
            _send(-pid if number in _FOR_THE_GROUP else pid, number)
        elif (status := _reap(pid)) is not None:
            if was_terminated:  # A shell script, for one, dies and leaves its command running.
                _send(-pid, signal.SIGTERM)
            return status


def _reap(pid: int) -> int | None:
    """Every child that has ended, since a container's first process inherits all orphans."""
    while True:
        child, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        if child == 0:
            return None
        if child == pid:
            if not os.WIFSTOPPED(status):
                return os.waitstatus_to_exitcode(status)
            terminal.follow_stop(pid, os.WSTOPSIG(status))


def _send(target: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


@contextmanager
def _guarded(pid: int, folder: Path) -> Iterator[None]:
    """SIGKILL cannot be passed on. So a shell waits on a pipe, and cleans up if that closes unwritten."""
    reader, writer = os.pipe()
    with suppress(OSError):  # An image may have no shell. A container's end takes its processes anyway.
        os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", _GUARD, "clusterbook-guard", str(pid), str(folder)],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0)],
            setpgroup=0,  # Not `setsid`, which conda's Python lacks.
        )
    try:
        yield
        os.write(writer, b"ended\n")
    finally:
        os.close(reader)
        os.close(writer)
