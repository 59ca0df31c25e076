"""Starts a task in the process that asks, as the TensorFlow helpers do. It lasts until the process ends."""

import atexit
import os
from contextlib import ExitStack
from typing import Unpack

from clusterbook.client.boot import Boot, FetchArguments
from clusterbook.client.launcher import exit_status
from clusterbook.client.launcher.identity import Identity
from clusterbook.client.launcher.member import Member
from clusterbook.client.launcher.roll_call import Prepare
from clusterbook.client.launcher.start import DEFAULT_WAIT, Options, started
from clusterbook.client.task import Task

# A second helper for the same task must not join again, or find its port taken by the first.
_tasks: dict[tuple[str, Identity], Task] = {}

# On import, since `sys.exit(main())` looks up `sys.exit` before `main` has started its task.
exit_status.watch()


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
            stack.callback(_report_exit, member, os.getpid())
        atexit.register(stack.close)
    return _tasks[name, boot.who]


def _report_exit(member: Member, pid: int) -> None:
    if os.getpid() == pid:  # A forked child inherits the handler.
        member.mention("exited", exit_code=exit_status.seen())
