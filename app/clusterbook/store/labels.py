"""Moves and removes labels. The functions that take a session can be part of a larger transaction."""

from contextlib import closing
from typing import Literal

from sqlmodel import Session, col, select

from clusterbook.errors import NotFound, Stale
from clusterbook.store import audit, versions
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import Key, check_label
from clusterbook.store.seen import SeenStamps, require_newest
from clusterbook.store.tables.audit import AuditEntry
from clusterbook.store.tables.records import Label

# The version that a label must name for a change to go ahead. None means that it must not be set.
Expected = int | None | Literal["any"]


def set_label(
    database: Database,
    caller: Caller,
    key: Key,
    label: str,
    ref: str,
    *,
    expected: Expected = "any",
    seen_stamps: SeenStamps = None,
) -> int:
    """Points the label at the version that `ref` names, and returns that version's number."""
    caller.require("editor", key)
    with database.write() as session:
        number = versions.find(session, key, ref).number
        require_newest(key, versions.find(session, key), seen_stamps)
        move(session, caller, key, label, number, expected)
    return number


def move(
    session: Session, caller: Caller, key: Key, label: str, number: int, expected: Expected = "any"
) -> bool:
    """False if the label names that version already, as when a request is sent twice."""
    caller.require("editor", key)
    before = version_of(session, key, label)
    if before == number:
        return False
    require_expected(session, key, label, expected)
    session.merge(Label(kind=key.kind, name=key.name, label=label, version=number))
    audit.append(session, caller, "label", key.kind, key.name, number, {"label": label, "before": before})
    return True


def remove_label(
    database: Database,
    caller: Caller,
    key: Key,
    label: str,
    *,
    expected: Expected = "any",
    seen_stamps: SeenStamps = None,
) -> None:
    caller.require("editor", key)
    with database.write() as session:
        require_newest(key, versions.find(session, key), seen_stamps)
        if version_of(session, key, label) is None:
            raise NotFound(f'The {key} has no label "{label}".')
        require_expected(session, key, label, expected)
        take_off(session, caller, key, label)


def take_off(session: Session, caller: Caller, key: Key, label: str) -> None:
    row = session.get_one(Label, (key.kind, key.name, label))
    session.delete(row)
    audit.append(session, caller, "unlabel", key.kind, key.name, row.version, {"label": label})


def version_of(session: Session, key: Key, label: str) -> int | None:
    check_label(label)
    row = session.get(Label, (key.kind, key.name, label))
    return row.version if row else None


def require_expected(session: Session, key: Key, label: str, expected: Expected) -> None:
    actual = version_of(session, key, label)
    if expected in ("any", actual):
        return
    last = last_change(session, key, label)
    if last is None:
        state = "has never been set"
    elif actual is None:
        state = f"was removed by {last.actor}"
    else:
        state = f"was moved to version {actual} by {last.actor}"
    wanted = "not to be set" if expected is None else f"to name version {expected}"
    raise Stale(
        f'The label "{label}" of the {key} {state}. You expected it {wanted}, so nothing was changed.'
    )


def last_change(session: Session, key: Key, label: str) -> AuditEntry | None:
    """The entry that last moved or removed the label."""
    query = (
        select(AuditEntry)
        .where(AuditEntry.record == key.name, AuditEntry.kind == key.kind)
        .where(audit.action_without_index().in_(("label", "unlabel")))
        .order_by(col(AuditEntry.sequence).desc())
    )
    with closing(session.exec(query.execution_options(yield_per=50))) as entries:
        return next((entry for entry in entries if entry.detail["label"] == label), None)
