"""A launch's board: which tasks have fetched, when and from where."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeAlias

from sqlalchemy import literal, tuple_
from sqlmodel import Session, col, func, select

from clusterbook.api_types.common import Page
from clusterbook.api_types.launches import Board, FetchInfo, LaunchInfo
from clusterbook.store import launches, versions
from clusterbook.store.access import Caller
from clusterbook.store.clock import now, timestamp
from clusterbook.store.database import Database
from clusterbook.store.launches import Pin
from clusterbook.store.names import LAUNCH_ID, Key
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.launches import BoardPart, Launch
from clusterbook.store.tables.records import Version
from clusterbook.wire.topology import topology

KEPT_DAYS = 30
_RANKS_A_PART = 500

# For each launch, each rank's last fetch: milliseconds since 1970, and the client's address.
Fetches: TypeAlias = dict[Pin, dict[int, tuple[int, str]]]


def record(database: Database, fetches: Fetches) -> None:
    with database.write() as session:
        for (name, launch_id, pinned_at), by_rank in fetches.items():
            launch = session.get(Launch, (name, launch_id))
            if launch is None or launch.created_at != pinned_at:
                continue
            launch.last_fetch_at, launch.pruned = now(), False
            parts: dict[int, dict[str, Any]] = defaultdict(dict)
            for rank, fetch in by_rank.items():
                parts[rank // _RANKS_A_PART][str(rank)] = fetch
            stored = {
                row.part: row for row in session.exec(_parts(launch).where(col(BoardPart.part).in_(parts)))
            }
            for part, new in parts.items():
                row = stored.get(part) or BoardPart(
                    name=name, launch=launch_id, part=part, count=0, fetches={}
                )
                row.fetches = row.fetches | new
                row.count = len(row.fetches)
                session.add(row)


def prune(database: Database) -> None:
    """Drops the boards of launches that nothing has fetched for KEPT_DAYS. Their pins stay."""
    idle = select(Launch).where(col(Launch.pruned).is_(False), Launch.last_fetch_at < now(-KEPT_DAYS * 86400))
    while True:
        with database.write() as session:
            batch = session.exec(idle.limit(200)).all()
            for launch in batch:
                launches.clear_board(session, launch)
                launch.pruned = True
        if not batch:
            return


def _parts(launch: Launch) -> Any:
    return select(BoardPart).where(BoardPart.name == launch.name, BoardPart.launch == launch.id)


def _info(launch: Launch, task_count: int, fetched_count: int) -> LaunchInfo:
    return {
        "id": launch.id,
        "version": launch.version,
        "created_at": launch.created_at,
        "created_by": launch.created_by,
        "task_count": task_count,
        "fetched_count": fetched_count,
        "pruned": launch.pruned,
    }


def listing(
    database: Database, caller: Caller, key: Key, window: Window = FIRST_PAGE, version: int | None = None
) -> Page[LaunchInfo]:
    caller.require("reader", key)
    fetched = select(func.sum(BoardPart.count)).where(
        BoardPart.name == Launch.name, BoardPart.launch == Launch.id
    )
    size = select(Version.task_count).where(versions.belongs(Version, key), Version.number == Launch.version)
    query = select(Launch, size.scalar_subquery(), fetched.scalar_subquery()).where(Launch.name == key.name)
    query = query.order_by(col(Launch.created_at).desc(), col(Launch.id).desc())
    if version is not None:
        query = query.where(Launch.version == version)
    if before := window.after(f"[0-9T:.-]+Z{LAUNCH_ID}"):
        time, _, launch_id = before.partition("Z")
        position = tuple_(col(Launch.created_at), col(Launch.id))
        query = query.where(position < tuple_(literal(f"{time}Z"), literal(launch_id)))
    with database.read() as session:
        versions.find_record(session, key, archived_too=True)
        rows: list[tuple[Launch, int, int | None]]
        rows, cursor = window.rows(session, query, lambda row: row[0].created_at + row[0].id)
    return {"items": [_info(launch, tasks, count or 0) for launch, tasks, count in rows], "next": cursor}


def board(database: Database, caller: Caller, key: Key, launch_id: str) -> Board:
    caller.require("reader", key)
    with database.read() as session:
        launch = launches.find(session, key, launch_id)
        tasks = _tasks_by_rank(session, versions.numbered(session, key, launch.version))
        by_rank = {int(rank): at for row in session.exec(_parts(launch)) for rank, at in row.fetches.items()}
    time_of = cache(lambda milliseconds: timestamp(datetime.fromtimestamp(milliseconds / 1000, UTC)))
    fetches = [
        FetchInfo(task=tasks[rank], time=time_of(by_rank[rank][0]), address=by_rank[rank][1])
        for rank in sorted(by_rank)
    ]
    return Board(
        **_info(launch, len(tasks), len(fetches)),
        fetched=[fetch["task"] for fetch in fetches],
        missing=[] if launch.pruned else [task for rank, task in enumerate(tasks) if rank not in by_rank],
        fetches=fetches,
    )


def _tasks_by_rank(session: Session, version: Version) -> list[str]:
    jobs = topology(versions.message_of(session, version))
    return [f"{job}/{index}" for job, tasks in jobs.items() for index in tasks]
