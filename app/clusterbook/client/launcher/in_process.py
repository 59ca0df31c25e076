"""Starts a task in the process that asks, as the TensorFlow helpers do. It lasts until the process ends."""

import atexit
import os
import sys
from contextlib import ExitStack
from typing import Unpack

from clusterbook.client.boot import Boot, FetchArguments
from clusterbook.client.launcher.identity import Identity
from clusterbook.client.launcher.member import Member
from clusterbook.client.launcher.roll_call import Prepare
from clusterbook.client.launcher.start import DEFAULT_WAIT, Options, started
from clusterbook.client.task import Task

# A second helper for the same task must not join again, or find its port taken by the first.
_tasks: dict[tuple[str, Identity], Task] = {}


class StartArguments(FetchArguments, total=False):
    size: int | None
    host: str | None
    wait: float
    roll_call: bool


def plan(name: str, **arguments: Unpack[StartArguments]) -> tuple[Boot, Options]:
    wait, roll_call = arguments.pop("wait", DEFAULT_WAIT), arguments.pop("roll_call", True)
    options = Options(wait, roll_call, arguments.pop("host", None))
    return Boot.of(name, **arguments), options  # type: ignore[misc]


def start(name: str, prepare: Prepare, **arguments: Unpack[StartArguments]) -> Task:
    boot, options = plan(name, **arguments)
    if (name, boot.who) not in _tasks:
        stack = ExitStack()
        _tasks[name, boot.who], member = stack.enter_context(started(boot, options, prepare))
        if member:
            stack.callback(_report_exit, member, _ExitWatch(), os.getpid())
        atexit.register(stack.close)
    return _tasks[name, boot.who]


class _ExitWatch:
    """Python does not tell an exit handler the status, so this notes each call of `sys.exit`."""

    def __init__(self) -> None:
        self._real_exit, sys.exit = sys.exit, self._exit  # type: ignore[assignment]
        self._last: SystemExit | None = None

    def status(self) -> int | None:
        if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):  # An exception ended the program.
            return 1
        trace = self._last and self._last.__traceback__
        if not self._last or not trace or trace.tb_frame.f_back:  # It was caught before the outermost frame.
            return None
        code = self._last.code or 0
        return code % 256 if isinstance(code, int) else 1

    def _exit(self, status: str | int | None = None) -> None:
        try:
            self._real_exit(status)
        except SystemExit as raised:
            self._last = raised
            raise


def _report_exit(member: Member, watch: _ExitWatch, pid: int) -> None:
    if os.getpid() == pid:  # A forked child inherits the handler.
        member.mention("exited", exit_code=watch.status())
