"""Everything between asking for a task and starting it. `run` and the TensorFlow helpers share this."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import httpx

from clusterbook.client import http
from clusterbook.client.boot import Boot
from clusterbook.client.launcher import variables
from clusterbook.client.launcher.late_member import LateMember
from clusterbook.client.launcher.member import Member
from clusterbook.client.launcher.ports import HeldPort
from clusterbook.client.launcher.roll_call import Prepare, RollCall
from clusterbook.client.launcher.seat import Seat, find_seat
from clusterbook.client.task import Task
from clusterbook.errors import Conflict, Invalid
from clusterbook.text import quote
from clusterbook.wire.addresses import host_and_port

DEFAULT_WAIT = 900.0
_WAYS_TO_GIVE_ONE = '--launch run-42, launch="run-42" or CLUSTERBOOK_LAUNCH'


@dataclass(frozen=True)
class Options:
    wait: float = DEFAULT_WAIT
    roll_call: bool = True
    host: str | None = None
    is_tensorflow: bool = True
    failure: str | None = None  # Why this task cannot start, as a clause, if that is already known.

    def __post_init__(self) -> None:
        if not self.wait >= 0:
            raise Invalid(f"The wait is {self.wait}. Give it in seconds, 0 or more.")


class Started(NamedTuple):
    task: Task
    member: Member | None = None  # None if it reports to no launch, or if a `run` around it does.


@contextmanager
def started(boot: Boot, options: Options, prepare: Prepare) -> Iterator[Started]:
    """For as long as the block lasts, the port is claimed, the copy is kept and the server hears beats."""
    with ExitStack() as stack:
        client = stack.enter_context(http.session(boot.service))
        if _is_inside_run(boot):
            yield Started(_take_over(client, boot, options, prepare))
            return
        task, member = _start(stack, client, boot, options, prepare)
        stack.enter_context(boot.copies.in_use(task.version))
        if member:
            stack.enter_context(member.beating())
        yield Started(task, member)


def fetch_to_start(boot: Boot) -> Task:
    """A plain fetch, but only if every other task is sure to get the same version."""
    who = boot.who
    try:
        task = boot.fetch()
    except Conflict as refusal:
        if who.launch:
            raise
        advice = who.advice or f"Give one with {_WAYS_TO_GIVE_ONE}."
        raise Conflict(f"{refusal} This process has no launch id. {advice}") from None
    processes = task.size + task.extra_replicas
    if who.launch is None and who.version is None and processes > 1:
        raise Invalid(
            f"The {processes:,} tasks of {quote(boot.name)} must start from one version, and "
            f"{quote(who.ref)} can move between their starts. Give them all the same launch id "
            f"({_WAYS_TO_GIVE_ONE}), or the same version number "
            f"(--ref {task.version} or ref={task.version}). {who.advice}".strip()
        )
    return task


def _start(stack: ExitStack, client: httpx.Client, boot: Boot, options: Options, prepare: Prepare) -> Started:
    deadline = time.monotonic() + options.wait
    boot = replace(boot, timeout=min(boot.timeout, options.wait))
    found: Seat | Task | None = None
    if boot.who.launch:
        found = boot.ask(client, partial(find_seat, boot, options.roll_call and not options.failure))
    if isinstance(found, Seat):
        boot, place = found.boot, found.place
        if _needs_roll_call(found, options):
            if place["ref_version"]:
                boot.say_that_ref_has_moved(place["version"], place["ref_version"])
            member = Member(client, boot, place["job"], place["index"])
            roll_call = RollCall(member, found, deadline)
            return Started(roll_call.hold(stack, options.host, options.failure, prepare), member)
    _refuse_known_failure(options)
    task = found if isinstance(found, Task) else fetch_to_start(boot)
    try:
        port = stack.enter_context(HeldPort(task.message.port or host_and_port(task.address)[1]))
    except Conflict as error:
        raise Conflict(f"{task.job}/{task.index} ({task.address}) could not start: {error}.") from None
    prepare(task)
    port.listener().close()
    if isinstance(found, Task) and options.roll_call:
        return Started(task, LateMember(client, boot, task.job, task.index, version=task.version))
    return Started(task)


def _needs_roll_call(seat: Seat, options: Options) -> bool:
    if seat.place["has_open_addresses"]:
        if not options.roll_call:
            raise Invalid(
                f"{quote(seat.boot.name)} has open addresses, which only the roll call can fill in. "
                "Leave out --no-roll-call or roll_call=False."
            )
        return True
    # Plain servers are started one by one, in any order, and some may never be started at all.
    is_plain_server = options.is_tensorflow and seat.place["strategy"] in ("server", None)
    return options.roll_call and not (is_plain_server and seat.boot.who.is_named_by_hand)


def _refuse_known_failure(options: Options) -> None:
    if options.failure:
        raise Conflict(f"This task could not start: {options.failure}.")


def _is_inside_run(boot: Boot) -> bool:
    """Whether `clusterbook run` has started this very task, and so holds its port and reports for it."""
    who = boot.who
    given = (boot.name, who.launch, who.job, who.index, who.replica)
    started_as = (
        *map(variables.text, ("CLUSTERBOOK_CLUSTER", "CLUSTERBOOK_LAUNCH", "CLUSTERBOOK_JOB")),
        *map(variables.number, ("CLUSTERBOOK_INDEX", "CLUSTERBOOK_REPLICA")),
    )
    return given == started_as and variables.text("CLUSTERBOOK_SERVER_DEF") is not None


def _take_over(client: httpx.Client, boot: Boot, options: Options, prepare: Prepare) -> Task:
    _refuse_known_failure(options)
    file = Path(str(variables.text("CLUSTERBOOK_SERVER_DEF")))
    version = variables.number("CLUSTERBOOK_VERSION")
    is_same_ref = boot.who.ref in (str(version), variables.text("CLUSTERBOOK_REF"))
    if version and is_same_ref and file.is_file():
        task = Task(boot.name, version, file.read_bytes(), boot.who.launch)
    else:
        task = fetch_to_start(boot)
    notes, process = prepare(task), variables.text("CLUSTERBOOK_PROCESS")
    if notes and process:
        member = Member(client, boot, task.job, task.index, process)
        # Not a daemon, so that the notes of a short program arrive too.
        Thread(target=partial(member.mention, "beat", notes=notes)).start()
    return task
