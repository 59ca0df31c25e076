"""Finds members that promised to beat and have fallen silent, as those of a dead machine do."""

from contextlib import suppress
from typing import Any

from sqlmodel import col, select

from clusterbook.api_types.launches import BEAT_SECONDS
from clusterbook.errors import NotFound
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.launching.launches import Pin
from clusterbook.store.launching.roll_call import causes
from clusterbook.store.launching.roll_call.ledger import ALIVE, Ledger
from clusterbook.store.launching.roll_call.progress import seated_in
from clusterbook.store.tables.roll_calls import Attempt, members

LOST_AFTER = 3 * BEAT_SECONDS


def launches_with_silence(database: Database) -> list[Pin]:
    silent = members.select().where(seated_in(Attempt.name, Attempt.launch, Attempt.number), _is_silent())
    query = select(Attempt.name, Attempt.launch).where(col(Attempt.is_active), silent.exists())
    with database.read() as session:
        return [Pin(name, launch) for name, launch in session.exec(query)]


def mark_lost(database: Database, pin: Pin) -> None:
    with suppress(NotFound), database.write(exclusive=False) as session:  # It may have been deleted since.
        ledger = Ledger(database, session, pin)
        attempt = ledger.newest
        if attempt and attempt.is_active:
            silent = ledger.load(seated_in(pin.name, pin.launch, attempt.number), _is_silent())
            for member in sorted(silent, key=lambda member: member.seen_at):
                ledger.move(member, "lost")
                ledger.fail(attempt, causes.lost(member, LOST_AFTER), member)
            ledger.settle(attempt)
            ledger.save()


def _is_silent() -> Any:
    return members.c.beats & members.c.state.in_(ALIVE) & (members.c.seen_at < now(-LOST_AFTER))
