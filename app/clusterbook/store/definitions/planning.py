"""Keeps slow work out of the write lock, which other saves and new launches wait for."""

import time
from collections.abc import Callable, Collection
from typing import Protocol, TypeVar

from sqlmodel import Session, select

from clusterbook.store.database import Database
from clusterbook.store.names import Key
from clusterbook.store.tables.audit import AuditEntry, Head

_QUICK_SECONDS = 0.2
_PATIENCE_SECONDS = 20


class Plan(Protocol):
    @property
    def has_writes(self) -> bool: ...

    def write(self, session: Session) -> None: ...


SomePlan = TypeVar("SomePlan", bound=Plan)


def plan_then_write(
    database: Database, keys: Collection[Key], make_plan: Callable[[Session], SomePlan]
) -> SomePlan:
    """Makes the plan without the lock, and writes it in one transaction if none of `keys` has changed.

    If one has, it plans again. A quick plan is remade under the lock, where nothing can change. A slow plan
    is remade without it, so as not to hold others up. After 20 seconds of that it keeps the lock too, or a
    busy record could put it off for ever.
    """
    patient_until = time.monotonic() + _PATIENCE_SECONDS
    while True:
        started = time.monotonic()
        with database.read() as session:
            planned_at = session.get_one(Head, 1).sequence
            plan = make_plan(session)
        if not plan.has_writes:
            return plan
        is_slow = time.monotonic() - started > _QUICK_SECONDS
        with database.write() as session:
            # Holding on to this row also saves each audit entry from reading it again.
            head = session.get_one(Head, 1)
            if head.sequence != planned_at and _is_overtaken(session, keys, planned_at):
                if is_slow and time.monotonic() < patient_until:
                    continue
                plan = make_plan(session)
            plan.write(session)
        return plan


def _is_overtaken(session: Session, keys: Collection[Key], sequence: int) -> bool:
    """Whether one of the records has changed after that audit entry, or which labels are protected."""
    since = select(AuditEntry.kind, AuditEntry.record).where(AuditEntry.sequence > sequence)
    changed = set(session.exec(since))
    if any(kind == "protections" for kind, _ in changed):
        return True
    return any((key.kind, key.name) in changed for key in keys)
