"""The audit log: one entry for each change, in the change's own transaction, chained by hash."""

import hashlib
import json
from typing import Any, cast

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from clusterbook.api_types.audit import AuditItem
from clusterbook.store.audit_log.actions import Action
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.tables.audit import AuditEntry, Head
from clusterbook.store.tables.records import Version

GENESIS = "0" * 64


def append(
    session: Session,
    caller: Caller,
    action: Action,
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
    # Left out when it is None, as it is from all of release 0.1.0's entries.
    rollback = {} if version.rollback_of is None else {"rollback_of": version.rollback_of}
    return rollback | {
        "sha256": version.sha256,
        "message": version.message,
        "created_at": version.created_at,
        "strategy": version.strategy,
        "profile": version.profile,
    }


def action_without_index() -> ColumnElement[str]:
    """The action column, for a query that also names a record, an actor or a range of entries.

    Those narrow the search far more, but SQLite cannot tell. Appending "" keeps it off the action's index.
    """
    return col(AuditEntry.action).concat("")


def item(entry: AuditEntry) -> AuditItem:
    return cast(AuditItem, entry.model_dump())


def changed_since(database: Database, sequence: int) -> set[tuple[str, str]]:
    """The kind and name of everything changed after that entry."""
    with database.read() as session:
        query = select(AuditEntry.kind, AuditEntry.record).where(AuditEntry.sequence > sequence).distinct()
        return set(session.exec(query))
