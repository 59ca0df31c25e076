"""Lists the audit entries that a caller asks for and may see."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from sqlmodel import Session, col, or_, select

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import Page
from clusterbook.findings import bad_parameter
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import ACTIONS, RECORD_ACTIONS, SUBJECTS
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import timestamp
from clusterbook.store.database import Database
from clusterbook.store.names import check_text
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.audit import AuditEntry
from clusterbook.store.tables.records import Record
from clusterbook.text import listing, quote

_FEW_RECORDS = 500


@dataclass(frozen=True)
class Filter:
    """A field that is empty lets every entry through."""

    record: str = ""
    kind: str = ""
    actor: str = ""
    action: str = ""
    since: str = ""
    until: str = ""


def entries(
    database: Database, caller: Caller, wanted: Filter, window: Window = FIRST_PAGE
) -> Page[AuditItem]:
    """Newest first."""
    caller.require("reader")
    sequence = col(AuditEntry.sequence)
    query = select(AuditEntry).where(*_matching(wanted), *_within_period(wanted)).order_by(sequence.desc())
    if before := window.after("[0-9]{1,18}"):
        query = query.where(sequence < int(before))
    with database.read() as session:
        if not caller.may("admin"):
            query = query.where(*_visible(session, caller))
        rows: list[AuditEntry]
        rows, cursor = window.rows(session, query, lambda entry: entry.sequence)
        return {"items": [audit.item(row) for row in rows], "next": cursor}


def _matching(wanted: Filter) -> list[Any]:
    check_text("record", wanted.record)
    check_text("actor", wanted.actor)
    for noun, given, known in (("action", wanted.action, ACTIONS), ("kind", wanted.kind, SUBJECTS)):
        if given and given not in known:
            raise bad_parameter(f"There is no {noun} {quote(given)}. Use one of: {listing(known, most=50)}.")
    action = audit.action_without_index() if wanted.record or wanted.actor else AuditEntry.action
    comparisons = (
        (AuditEntry.record, wanted.record),
        (AuditEntry.kind, wanted.kind),
        (AuditEntry.actor, wanted.actor),
        (action, wanted.action),
    )
    return [column == value for column, value in comparisons if value]


def _within_period(wanted: Filter) -> list[Any]:
    """The log is in order of time, so a period is a range of entry numbers."""
    sequence, moment = col(AuditEntry.sequence), col(AuditEntry.time)
    since = wanted.since and _moment(wanted.since, time.min)
    until = wanted.until and _moment(wanted.until, time.max)
    if since and until and until < since:
        raise bad_parameter(
            f"The period ends ({quote(wanted.until)}) before it begins ({quote(wanted.since)})."
        )
    conditions = []
    if since:
        first = select(sequence).where(moment >= since).order_by(moment, sequence)
        conditions.append(sequence >= first.limit(1).correlate(None).scalar_subquery())
    if until:
        last = select(sequence).where(moment <= until).order_by(moment.desc(), sequence.desc())
        conditions.append(sequence <= last.limit(1).correlate(None).scalar_subquery())
    return conditions


def _moment(text: str, time_of_a_bare_date: time) -> str:
    day, time_of_day = text[:10], text[11:].strip()
    try:
        if len(text) <= len("2027-01-31"):
            return timestamp(datetime.combine(date.fromisoformat(day), time_of_a_bare_date, UTC))
        # An offset's plus sign arrives as a space when a URL is typed by hand.
        moment = datetime.fromisoformat(text[:11] + time_of_day.replace(" ", "+").upper())
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        raise bad_parameter(
            f"{quote(text)} is not a time. Write it like 2027-01-31 or 2027-01-31T09:00:00Z."
        ) from None


def _visible(session: Session, caller: Caller) -> list[Any]:
    conditions: list[Any] = [audit.action_without_index().in_(RECORD_ACTIONS)]
    if caller.scope is not None:
        conditions.append(or_(AuditEntry.kind == "profiles", caller.in_scope(AuditEntry.record)))
        # Naming the few records of a narrow scope saves reading the whole log to fill one page.
        readable = select(Record.name).where(or_(Record.kind == "profiles", caller.in_scope(Record.name)))
        names = session.exec(readable.limit(_FEW_RECORDS + 1)).all()
        if len(names) <= _FEW_RECORDS:
            conditions.append(col(AuditEntry.record).in_(names))
    return conditions
