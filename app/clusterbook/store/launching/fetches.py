"""Keeps each task's last boot fetch for its launch's board, and prunes the boards of idle launches."""

from collections import defaultdict
from typing import Any, TypeAlias

from sqlmodel import Session, col, delete, select, update

from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.launching.launches import Pin, belongs
from clusterbook.store.tables.launches import BoardPart, Launch
from clusterbook.store.tables.roll_calls import Attempt, members

KEPT_DAYS = 30
_RANKS_A_PART = 500
_PRUNED_AT_ONCE = 50

RankAndReplica: TypeAlias = tuple[int, int]
Fetch: TypeAlias = tuple[int, str]  # Milliseconds since 1970, and the client's address.
Fetches: TypeAlias = dict[Pin, dict[RankAndReplica, Fetch]]


def record(database: Database, fetches: Fetches) -> None:
    with database.write(exclusive=False) as session:
        for pin in sorted(fetches):  # Every process locks launches in one order, so none can deadlock.
            if launch := session.get(Launch, (pin.name, pin.launch), with_for_update=True):
                launch.last_fetch_at, launch.pruned = now(), False
                _add(session, pin, fetches[pin])


def _add(session: Session, pin: Pin, fetches: dict[RankAndReplica, Fetch]) -> None:
    parts: dict[int, dict[str, Any]] = defaultdict(dict)
    for (rank, replica), fetch in fetches.items():
        # A board that release 0.1.0 began cannot say which replicas have fetched, so it goes on not saying.
        seat = f"{rank}.{replica}" if replica and not pin.is_from_0_1 else str(rank)
        parts[rank // _RANKS_A_PART][seat] = fetch
    query = select(BoardPart).where(belongs(BoardPart, pin.name, pin.launch), col(BoardPart.part).in_(parts))
    stored = {row.part: row for row in session.exec(query)}
    for part, new in parts.items():
        row = stored.get(part) or BoardPart(name=pin.name, launch=pin.launch, part=part, count=0, fetches={})
        row.fetches = row.fetches | new
        row.count = len(row.fetches)
        session.add(row)


def of_launch(session: Session, launch: Launch) -> dict[RankAndReplica, Fetch]:
    found = {}
    for row in session.exec(select(BoardPart).where(belongs(BoardPart, launch.name, launch.id))):
        for seat, fetch in row.fetches.items():
            rank, _, replica = seat.partition(".")
            found[int(rank), int(replica or 0)] = fetch
    return found


def prune(database: Database) -> None:
    """Drops the boards of launches that have been idle for KEPT_DAYS. Their pins and causes stay."""
    idle = select(Launch).where(col(Launch.pruned).is_(False), Launch.last_fetch_at < now(-KEPT_DAYS * 86400))
    while True:
        with database.write(exclusive=False) as session:
            batch = session.exec(idle.limit(_PRUNED_AT_ONCE).with_for_update(skip_locked=True)).all()
            for launch in batch:
                _prune_one(session, launch)
        if not batch:
            return


def _prune_one(session: Session, launch: Launch) -> None:
    launch.pruned = launch.has_gaps = True
    session.exec(delete(BoardPart).where(belongs(BoardPart, launch.name, launch.id)))
    # Members that do not beat may still be running, and a task may yet ask for their addresses.
    is_over = belongs(Attempt, launch.name, launch.id) & ~col(Attempt.is_active)
    in_one_that_is_over = members.c.attempt.in_(select(Attempt.number).where(is_over))
    session.exec(delete(members).where(belongs(members, launch.name, launch.id), in_one_that_is_over))
    session.exec(update(Attempt).where(is_over).values(counts={}, not_awaited=0))
