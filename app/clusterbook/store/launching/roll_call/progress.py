"""Reads how far attempts have come, and who is in them."""

from collections.abc import Collection
from typing import Any, NamedTuple, cast

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from clusterbook.api_types.launches import Stage
from clusterbook.store.database import Database
from clusterbook.store.launching.launches import Pin, belongs
from clusterbook.store.tables.roll_calls import Attempt, Member, members
from clusterbook.wire.roster import Roster


class Progress(NamedTuple):
    """An attempt at one moment."""

    number: int
    revision: int
    random_id: str
    stage: Stage
    size: int | None
    cause: str | None
    is_active: bool
    has_ended: bool

    @classmethod
    def of(cls, attempt: Attempt) -> "Progress":
        return cls(
            attempt.number,
            attempt.revision,
            attempt.random_id,
            cast(Stage, attempt.stage),
            attempt.size,
            attempt.cause,
            attempt.is_active,
            has_ended=not attempt.is_active and attempt.state in ("succeeded", "failed"),
        )

    @property
    def refusal(self) -> str | None:
        """Why no program may start, if the roll call itself has failed."""
        return None if self.stage == "started" else self.cause


def is_newest() -> Any:
    """The condition that an Attempt is its launch's last."""
    others = aliased(Attempt)
    last = select(func.max(others.number)).where(belongs(others, Attempt.name, Attempt.launch))
    return Attempt.number == last.correlate(Attempt).scalar_subquery()


def newest_attempt(session: Session, name: str, launch: str) -> Attempt | None:
    query = select(Attempt).where(belongs(Attempt, name, launch))
    return session.exec(query.order_by(col(Attempt.number).desc()).limit(1)).first()


def of_launches(database: Database, pins: Collection[Pin]) -> dict[Pin, Progress]:
    """Each launch's newest attempt, if it has one."""
    query = select(Attempt).where(
        col(Attempt.name).in_({pin.name for pin in pins}),
        col(Attempt.launch).in_({pin.launch for pin in pins}),
        is_newest(),
    )
    with database.read() as session:
        found = {(row.name, row.launch): Progress.of(row) for row in session.exec(query)}
    return {pin: found[pin.name, pin.launch] for pin in pins if (pin.name, pin.launch) in found}


def seated_in(name: Any, launch: Any, attempt: Any) -> Any:
    """The condition that a member holds a seat in that attempt."""
    return belongs(members, name, launch) & (members.c.attempt == attempt) & ~members.c.is_replaced


def find_members(session: Session, *conditions: Any) -> list[Member]:
    return [Member(*row) for row in session.connection().execute(members.select().where(*conditions))]


def seated(database: Database, pin: Pin, attempt: int, task: str | None = None) -> list[Member]:
    """All the attempt's members, or only the one in that seat."""
    conditions = [members.c.task == task] if task else []
    with database.read() as session:
        return find_members(session, seated_in(pin.name, pin.launch, attempt), *conditions)


def waited_for(database: Database, pin: Pin, roster: Roster, progress: Progress) -> list[str]:
    with database.read() as session:
        return holding_up(session, pin, roster, progress)


def holding_up(session: Session, pin: Pin, roster: Roster, progress: Progress) -> list[str]:
    """The seats whose processes have yet to join, or once all have, to prove. In rank order."""
    done = select(members.c.task).where(seated_in(pin.name, pin.launch, progress.number))
    if progress.stage != "joining":
        done = done.where(members.c.state != "joined")
    passed = set(session.exec(done))
    return [seat.name for seat in roster.seats(progress.size) if seat.is_awaited and seat.name not in passed]
