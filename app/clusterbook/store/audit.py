"""The audit log: one entry for each change, in the change's own transaction, chained by hash."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, cast

from sqlmodel import Session, col, or_, select

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import Page
from clusterbook.findings import bad_parameter
from clusterbook.store.access import Caller
from clusterbook.store.clock import now, timestamp
from clusterbook.store.database import Database
from clusterbook.store.names import check_text
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.audit import AuditEntry, Head
from clusterbook.store.tables.records import Record, Version
from clusterbook.text import listing, quote

GENESIS = "0" * 64
_FEW_RECORDS = 500
ACTIONS = (
    "save",
    "rollback",
    "label",
    "unlabel",
    "archive",
    "restore",
    "launch_delete",
    "token_create",
    "token_revoke",
)


def append(
    session: Session,
    caller: Caller,
    action: str,
    kind: str,
    record: str,
    version: int | None = None,
    detail: dict[str, Any] | None = None,
) -> None:
    """Only inside an exclusive write, which keeps the chain from forking."""
    head = session.get_one(Head, 1)
    fields: dict[str, Any] = {
        "sequence": head.sequence + 1,
        "time": max(now(), head.time),  # Replicas' clocks differ, but the log stays in order of time.
        "actor": caller.name,
        "address": caller.address,
        "action": action,
        "kind": kind,
        "record": record,
        "version": version,
        "detail": detail or {},
        "previous_hash": head.hash,
    }
    entry = AuditEntry(**fields, hash=entry_hash(fields))
    session.add(entry)
    head.sequence, head.hash, head.time = entry.sequence, entry.hash, entry.time


def entry_hash(fields: dict[str, Any]) -> str:
    """Of every column but the hash itself. Stored logs depend on this exact spelling."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def version_detail(version: Version) -> dict[str, Any]:
    """What the entry of a save vouches for, beside its actor being the author."""
    return {
        "sha256": version.sha256,
        "message": version.message,
        "created_at": version.created_at,
        "strategy": version.strategy,
        "profile": version.profile,
    }


def entries(
    database: Database,
    caller: Caller,
    window: Window = FIRST_PAGE,
    record: str = "",
    actor: str = "",
    action: str = "",
    since: str = "",
) -> Page[AuditItem]:
    """Newest first. Only admins see changes to tokens, whose scopes may spell out cluster names."""
    caller.require("reader")
    if action and action not in ACTIONS:
        raise bad_parameter(f"There is no action {quote(action)}. Use one of: {listing(ACTIONS)}.")
    sequence = col(AuditEntry.sequence)
    query = select(AuditEntry).order_by(sequence.desc())
    for name, wanted in (("record", record), ("actor", actor), ("action", action)):
        check_text(name, wanted)
        column = getattr(AuditEntry, name)
        if name == "action" and (record or actor):
            column += ""  # Hides its index from SQLite, which cannot tell that the others narrow more.
        if wanted:
            query = query.where(column == wanted)
    if since:
        first = select(sequence).where(AuditEntry.time >= _moment(since)).order_by(AuditEntry.time, sequence)
        query = query.where(sequence >= first.limit(1).correlate(None).scalar_subquery())
    if before := window.after("[0-9]{1,18}"):
        query = query.where(sequence < int(before))
    with database.read() as session:
        if not caller.may("admin"):
            query = query.where(*_visible(session, caller))
        rows: list[AuditEntry]
        rows, cursor = window.rows(session, query, lambda entry: entry.sequence)
        return {"items": [cast(AuditItem, row.model_dump()) for row in rows], "next": cursor}


def _visible(session: Session, caller: Caller) -> Iterator[Any]:
    yield AuditEntry.kind != "tokens"
    if caller.scope is not None:
        yield or_(AuditEntry.kind == "profiles", caller.in_scope(AuditEntry.record))
        # Naming the few records of a narrow scope saves reading the whole log to fill one page.
        readable = select(Record.name).where(or_(Record.kind == "profiles", caller.in_scope(Record.name)))
        if len(names := session.exec(readable.limit(_FEW_RECORDS + 1)).all()) <= _FEW_RECORDS:
            yield col(AuditEntry.record).in_(names)


def _moment(text: str) -> str:
    try:
        # An offset's plus sign arrives as a space when a URL is typed by hand.
        moment = datetime.fromisoformat(text[:11] + text[11:].strip().replace(" ", "+").upper())
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        raise bad_parameter(
            f"{quote(text)} is not a time. Write it like 2027-01-31 or 2027-01-31T09:00:00Z."
        ) from None


def changed_since(database: Database, sequence: int) -> set[tuple[str, str]]:
    """The kind and name of everything changed after that entry."""
    with database.read() as session:
        query = select(AuditEntry.kind, AuditEntry.record).where(AuditEntry.sequence > sequence).distinct()
        return set(session.exec(query))
