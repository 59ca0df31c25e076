"""A launch's board: its state, its first failure, and what has become of each task."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from typing import cast

from sqlmodel import Session, col, select

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.launches import (
    AttemptInfo,
    Board,
    FetchInfo,
    LaunchState,
    Note,
    TaskInfo,
    TaskState,
)
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import timestamp
from clusterbook.store.database import Database
from clusterbook.store.definitions import versions
from clusterbook.store.launching import fetches, launch_lists, launches
from clusterbook.store.launching.roll_call import progress
from clusterbook.store.launching.roll_call.ledger import ALIVE
from clusterbook.store.names import Key
from clusterbook.store.tables.launches import Launch
from clusterbook.store.tables.roll_calls import Attempt, Member
from clusterbook.wire.addresses import is_open
from clusterbook.wire.roster import Roster
from clusterbook.wire.topology import topology

_ATTEMPTS_SHOWN = 20


def board(database: Database, caller: Caller, key: Key, launch_id: str) -> Board:
    caller.require("reader", key)
    with database.read() as session:
        launch = launches.find(session, key, launch_id)
        target = launches.target_of(session, key, LATEST, launch)
        message = versions.message_of(session, target.version)
        attempts = _last_attempts(session, launch)
        attempt = attempts[0] if attempts else None
        seated = progress.seated_in(key.name, launch_id, attempt.number if attempt else 0)
        members = {member.task: member for member in progress.find_members(session, seated)}
        last_fetches = _last_fetches(session, launch, attempt)

    seats = list(Roster(topology(message, target.rank_order)).seats(attempt.size if attempt else None))
    if launch.is_from_0_1 and attempt is None:
        seats = [seat for seat in seats if seat.replica == 0]
    tasks: list[TaskInfo] = []
    arrivals: list[FetchInfo] = []
    shows_missing = not launch_lists.has_gaps(launch, attempt)
    state_of_the_living = _state_of_the_living(attempt) if attempt else None
    for seat in seats:
        name = seat.name
        if member := members.get(name):
            tasks.append(_member_info(member, state_of_the_living))
            arrivals.append({"task": name, "time": member.joined_at, "address": member.client})
        elif fetch := last_fetches.get((seat.rank, seat.replica)):
            tasks.append(_seat_info(name, seat.address, "fetched"))
            arrivals.append({"task": name, "time": fetch[0], "address": fetch[1]})
        elif shows_missing:
            tasks.append(_seat_info(name, seat.address, "missing"))

    info = launch_lists.info(launch, attempt, len(seats), len(arrivals))
    return Board(
        **info,
        failed_task=attempt.culprit if attempt and info["cause"] else None,
        fetched=[arrival["task"] for arrival in arrivals],
        missing=[task["task"] for task in tasks if task["state"] == "missing"],
        fetches=arrivals,
        tasks=tasks,
        notes=_notes([members[task["task"]] for task in tasks if task["task"] in members]),
        attempts=list(map(_attempt_info, attempts)),
    )


def _last_attempts(session: Session, launch: Launch) -> list[Attempt]:
    query = select(Attempt).where(launches.belongs(Attempt, launch.name, launch.id))
    return list(session.exec(query.order_by(col(Attempt.number).desc()).limit(_ATTEMPTS_SHOWN)))


def _last_fetches(
    session: Session, launch: Launch, attempt: Attempt | None
) -> dict[fetches.RankAndReplica, tuple[str, str]]:
    """Each seat's time and client address. Fetches from before a second or later attempt do not count."""
    since = attempt.began_at if attempt and attempt.number > 1 else ""
    time_of = cache(lambda milliseconds: timestamp(datetime.fromtimestamp(milliseconds / 1000, UTC)))
    return {
        seat: (time_of(milliseconds), address)
        for seat, (milliseconds, address) in fetches.of_launch(session, launch).items()
        if time_of(milliseconds) >= since
    }


def _seat_info(name: str, address: str, state: TaskState) -> TaskInfo:
    if is_open(address):
        return {"task": name, "state": state, "address": None, "host": None, "exit_code": None}
    return {"task": name, "state": state, "address": address, "host": _host(address), "exit_code": None}


def _member_info(member: Member, state_of_the_living: TaskState | None) -> TaskInfo:
    info: TaskInfo = {
        "task": member.task,
        "state": _state(member, state_of_the_living),
        "address": member.address,
        "host": member.machine or (member.address and _host(member.address)),
        "exit_code": member.exit_code,
    }
    if member.signal:
        info["signal"] = member.signal
    if member.tail:
        info["tail"] = member.tail
    return info


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _state_of_the_living(attempt: Attempt) -> TaskState | None:
    """What the attempt makes of every member that has not ended. None while it is gathering."""
    if attempt.stage == "started":
        return "running"
    return "stopped" if attempt.state == "failed" else None


def _state(member: Member, state_of_the_living: TaskState | None) -> TaskState:
    if member.state not in ALIVE:
        return member.state
    return state_of_the_living or (member.state if member.proves and member.is_awaited else "joined")


def _notes(members: list[Member]) -> list[Note]:
    tasks: dict[str, list[str]] = defaultdict(list)
    for member in members:
        for text in member.notes.split("\n") if member.notes else ():
            tasks[text].append(member.task)
    return [Note(text=text, tasks=names) for text, names in tasks.items()]


def _attempt_info(attempt: Attempt) -> AttemptInfo:
    return AttemptInfo(
        attempt=attempt.number,
        state=cast(LaunchState, attempt.state),
        cause=attempt.cause,
        began_at=attempt.began_at,
        changed_at=attempt.changed_at,
    )
