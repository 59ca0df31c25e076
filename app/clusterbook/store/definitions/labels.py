"""Moves and removes labels. The functions that take a session can be part of a larger transaction."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, Literal

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from clusterbook.definition.names import check_label
from clusterbook.errors import Forbidden, NeedsReview, NotFound, Stale
from clusterbook.findings import bad_parameter
from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.definitions import protections, versions
from clusterbook.store.definitions.batches import belongs_to_any
from clusterbook.store.definitions.seen import SeenStamps, require_newest
from clusterbook.store.machines import host_index
from clusterbook.store.names import Key, check_text
from clusterbook.store.tables.audit import AuditEntry
from clusterbook.store.tables.records import Label
from clusterbook.store.tables.reviews import LabelRequest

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
    override: str | None = None,
) -> int:
    """Points the label at the version that `ref` names, and returns that version's number.

    It does nothing if the label names that version already, as when a move is sent twice.
    `override` is an admin's reason for moving a protected label with no review.
    """
    caller.require("editor", key)
    if override is not None:
        caller.require("admin")
        check_text("reason", override)
        if not override.strip():
            raise bad_parameter("An override needs a reason, for those who read the audit log tomorrow.")
    with database.write() as session:
        number = versions.find(session, key, ref).number
        require_newest(key, versions.find(session, key), seen_stamps)
        if (actual := version_of(session, key, label)) == number:
            return number
        require_expected(session, key, label, expected, actual)
        is_protected = label in protections.labels_of(session, key)
        if is_protected and override is None:
            raise NeedsReview(
                f'The label "{label}" is protected, so it moves only when another editor approves a request. '
                "Open one in the dashboard, with `clusterbook label`, or with "
                f"POST /api/v1/{key.kind}/{key.name}/requests."
            )
        point(session, caller, key, label, number, {"override": override} if is_protected else {})
    return number


def point(session: Session, caller: Caller, key: Key, label: str, number: int, why: dict[str, Any]) -> None:
    """Moves the label with no checks. `why` goes into the audit entry."""
    point_all(session, caller, [(key, label, number)], why)
    host_index.refresh(session, key)


def point_all(
    session: Session, caller: Caller, moves: Sequence[tuple[Key, str, int]], why: dict[str, Any] | None = None
) -> None:
    """The same for one batch of records, in few statements. It leaves the host index to its caller."""
    if not moves:
        return
    keys = [key for key, _, _ in moves]
    stored = session.exec(select(Label).where(belongs_to_any(Label, keys)))
    rows = {(row.kind, row.name, row.label): row for row in stored}
    asked_for = select(LabelRequest.kind, LabelRequest.name).where(LabelRequest.state == "open")
    with_requests = set(session.exec(asked_for.where(belongs_to_any(LabelRequest, keys))))
    for key, label, number in moves:
        row = rows.get((key.kind, key.name, label))
        detail = {"label": label, "before": row.version if row else None, **(why or {})}
        if row:
            row.version = number
        else:
            session.add(Label(kind=key.kind, name=key.name, label=label, version=number))
        if (key.kind, key.name) in with_requests:
            reason = f'{caller.name} moved "{label}" to version {number}.'
            detail |= outdate_requests(session, caller, key, reason, label)
        audit.append(session, caller, "label", key.kind, key.name, number, detail)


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
        if (actual := version_of(session, key, label)) is None:
            raise NotFound(f'The {key} has no label "{label}".')
        require_expected(session, key, label, expected, actual)
        if label in protections.labels_of(session, key) and not caller.may("admin"):
            raise Forbidden(f'The label "{label}" is protected, so only an admin can remove it.')
        take_off(session, caller, key, label)


def take_off(session: Session, caller: Caller, key: Key, label: str) -> None:
    row = session.get_one(Label, (key.kind, key.name, label))
    session.delete(row)
    outdated = outdate_requests(session, caller, key, f'{caller.name} removed "{label}".', label)
    audit.append(session, caller, "unlabel", key.kind, key.name, row.version, {"label": label, **outdated})
    host_index.refresh(session, key)


def outdate_requests(
    session: Session, caller: Caller, key: Key, reason: str, label: str | None = None
) -> dict[str, Any]:
    """Closes the open requests for that label, or for all. Returns what the audit entry must say of them."""
    rows = [row for row in session.exec(open_requests(key)) if label in (None, row.label)]
    for row in rows:
        row.state, row.closed_by, row.closed_at, row.reply = "outdated", caller.name, now(), reason
    return {"outdates": [row.id for row in rows]} if rows else {}


def open_requests(key: Key) -> SelectOfScalar[LabelRequest]:
    """The query for the record's open requests, oldest first."""
    query = select(LabelRequest).where(versions.belongs(LabelRequest, key), LabelRequest.state == "open")
    return query.order_by(col(LabelRequest.id))


def version_of(session: Session, key: Key, label: str) -> int | None:
    check_label(label)
    row = session.get(Label, (key.kind, key.name, label))
    return row.version if row else None


def require_expected(session: Session, key: Key, label: str, expected: Expected, actual: int | None) -> None:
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
