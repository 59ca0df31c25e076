"""Lists of launches: a cluster's, those that are running or have just failed, and those on a host."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple, cast

from sqlalchemy import literal, tuple_
from sqlmodel import Session, col, func, select

from clusterbook.api_types.common import Page
from clusterbook.api_types.launches import LaunchInfo, LaunchState
from clusterbook.definition.address import BadAddress, locate
from clusterbook.launch_ids import LAUNCH_ID
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.definitions import versions
from clusterbook.store.launching.launches import belongs
from clusterbook.store.launching.roll_call.ledger import ALIVE
from clusterbook.store.launching.roll_call.progress import is_newest, seated_in
from clusterbook.store.names import Key, check_launch_id
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.launches import BoardPart, Launch
from clusterbook.store.tables.records import Version
from clusterbook.store.tables.roll_calls import Attempt, members

_RECENT_SECONDS = 24 * 3600
_OF_ITS_LAUNCH = belongs(Attempt, Launch.name, Launch.id)


class RunningTask(NamedTuple):
    cluster: str
    launch: str
    version: int
    task: str
    address: str


def has_gaps(launch: Launch, attempt: Attempt | None) -> bool:
    """Whether the board was pruned, so that a task that is not on it may have come all the same."""
    return launch.has_gaps and not (attempt and attempt.stage != "started" and attempt.counts)


def info(launch: Launch, attempt: Attempt | None, task_count: int, fetched_count: int) -> LaunchInfo:
    return LaunchInfo(
        id=launch.id,
        version=launch.version,
        created_at=launch.created_at,
        created_by=launch.created_by,
        task_count=task_count,
        fetched_count=fetched_count,
        pruned=has_gaps(launch, attempt),
        state=cast(LaunchState, attempt.state) if attempt else None,
        attempt=attempt.number if attempt else None,
        cause=attempt.cause if attempt and attempt.state == "failed" else None,
    )


def _attempt_info(launch: Launch, attempt: Attempt) -> LaunchInfo:
    return info(launch, attempt, attempt.seat_count, sum(attempt.counts.values()))


def listing(
    database: Database,
    caller: Caller,
    key: Key,
    window: Window = FIRST_PAGE,
    version: int | None = None,
    only: str | None = None,
) -> Page[LaunchInfo]:
    """Newest first. `only` is one launch's id."""
    caller.require("reader", key)
    fetched = select(func.sum(BoardPart.count)).where(belongs(BoardPart, Launch.name, Launch.id))
    size = select(Version.task_count).where(versions.belongs(Version, key), Version.number == Launch.version)
    query = select(Launch, size.scalar_subquery(), fetched.scalar_subquery()).where(Launch.name == key.name)
    query = query.order_by(col(Launch.created_at).desc(), col(Launch.id).desc())
    if version is not None:
        query = query.where(Launch.version == version)
    if only is not None:
        check_launch_id(only)
        query = query.where(Launch.id == only)
    if before := window.after(f"[0-9T:.-]+Z{LAUNCH_ID}"):
        time, _, launch_id = before.partition("Z")
        position = tuple_(col(Launch.created_at), col(Launch.id))
        query = query.where(position < tuple_(literal(f"{time}Z"), literal(launch_id)))
    with database.read() as session:
        versions.find_record(session, key, archived_too=True)
        rows: list[tuple[Launch, int, int | None]]
        rows, cursor = window.rows(session, query, lambda row: row[0].created_at + row[0].id)
        on_page = col(Attempt.launch).in_([launch.id for launch, _, _ in rows])
        newest = session.exec(select(Attempt).where(Attempt.name == key.name, on_page, is_newest()))
        attempts = {attempt.launch: attempt for attempt in newest}
    items = [
        _attempt_info(launch, attempts[launch.id])
        if launch.id in attempts
        else info(launch, None, launch.seat_count or task_count, fetched_count or 0)
        for launch, task_count, fetched_count in rows
    ]
    return {"items": items, "next": cursor}


def activity(database: Database, caller: Caller, names: Collection[str]) -> dict[str, list[LaunchInfo]]:
    """For those clusters, the launches that are under way or have failed in the last day. Newest first."""
    since = now(-_RECENT_SECONDS)
    in_view = (col(Attempt.name).in_(names), caller.in_scope(Attempt.name))
    under_way = (_is_active(), Attempt.state != "failed")
    just_failed = (Attempt.state == "failed", Attempt.changed_at > since, is_newest())
    with database.read() as session:
        rows = _with_launches(session, *in_view, *under_way) + _with_launches(session, *in_view, *just_failed)
    found: dict[str, list[LaunchInfo]] = defaultdict(list)
    for launch, attempt in sorted(rows, key=lambda row: row[1].changed_at, reverse=True):
        found[launch.name].append(_attempt_info(launch, attempt))
    return dict(found)


def running(session: Session, key: Key) -> list[LaunchInfo]:
    """The cluster's launches in which some task is still waiting or running. The caller has been checked."""
    rows = _with_launches(session, _is_active(), Attempt.name == key.name)
    return [_attempt_info(launch, attempt) for launch, attempt in rows]


def _is_active() -> Any:
    """A launch whose members never report is not seen to end, so it is left out after a day of silence."""
    return col(Attempt.is_active) & (Launch.last_fetch_at > now(-_RECENT_SECONDS))


def _with_launches(session: Session, *conditions: Any) -> list[tuple[Launch, Attempt]]:
    return list(session.exec(select(Launch, Attempt).where(_OF_ITS_LAUNCH, *conditions)))


def running_on(session: Session, caller: Caller, host: str) -> list[RunningTask]:
    """The tasks that are waiting or running there, by their address or by their machine's own name."""
    try:
        host_in_address, _ = locate(f"{host}:1")
    except BadAddress:
        host_in_address = host
    # ";" follows ":", so this range holds every port of the host.
    by_address = (members.c.endpoint > f"{host_in_address}:") & (members.c.endpoint < f"{host_in_address};")
    query = (
        members.select()
        .with_only_columns(
            members.c.name, members.c.launch, col(Launch.version), members.c.task, members.c.address
        )
        .where(_is_active(), caller.in_scope(Attempt.name), _OF_ITS_LAUNCH)
        .where(seated_in(Attempt.name, Attempt.launch, Attempt.number), members.c.state.in_(ALIVE))
        .where(by_address | (func.lower(members.c.machine) == host.lower()))
    )
    return sorted(RunningTask(*row) for row in session.connection().execute(query))
