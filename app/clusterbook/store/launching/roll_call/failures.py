"""Writes an entry into the audit log each time that an attempt fails.

The log needs the lock that all saves share, which a roll call must not wait for. So a failure is only marked
as due, and its entry follows in a transaction of its own.
"""

from typing import Any

from sqlmodel import Session, select

from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.tables.launches import Launch
from clusterbook.store.tables.roll_calls import Attempt

_ROLL_CALL = Caller("(roll call)", "reader", address="local")
_AT_ONCE = 200


def write_all_due(database: Database) -> None:
    with database.read() as session:
        if not session.exec(select(Attempt.number).where(Attempt.audit == "due").limit(1)).first():
            return
    with database.write() as session:
        write_due(session)


def write_due(session: Session, *conditions: Any) -> None:
    """Only inside an exclusive write. A row that a roll call has locked is left for the next time."""
    due = select(Attempt).where(Attempt.audit == "due", *conditions).order_by(Attempt.changed_at)
    for attempt in session.exec(due.limit(_AT_ONCE).with_for_update(skip_locked=True)).all():
        version = session.get_one(Launch, (attempt.name, attempt.launch)).version
        detail = {"launch": attempt.launch, "attempt": attempt.number, "cause": attempt.cause}
        audit.append(session, _ROLL_CALL, "launch_fail", "clusters", attempt.name, version, detail)
        attempt.audit = "written"
