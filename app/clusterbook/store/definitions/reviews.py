"""Requests to move a label: one editor asks, and another approves or rejects."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from sqlmodel import Session, and_, col, func, or_, select

from clusterbook.api_types.common import Page
from clusterbook.api_types.launches import LaunchInfo
from clusterbook.api_types.reviews import Decision, RequestInfo, RequestState
from clusterbook.errors import ClusterbookError, Conflict, Forbidden, NotFound
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import Action
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels, protections, versions
from clusterbook.store.launching import launch_lists
from clusterbook.store.names import LARGEST_NUMBER, Key, check_text
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.reviews import LabelRequest

OUTCOMES: dict[Decision, tuple[Action, RequestState]] = {
    "approve": ("request_approve", "approved"),
    "reject": ("request_reject", "rejected"),
    "withdraw": ("request_withdraw", "withdrawn"),
}


class Asking(NamedTuple):
    """A wish to move a label from the version `before` to `version`."""

    key: Key
    label: str
    before: int | None
    version: int
    message: str


def open_request(
    database: Database,
    caller: Caller,
    key: Key,
    label: str,
    ref: str,
    message: str = "",
    expected: labels.Expected = "any",
) -> RequestInfo:
    """Opens a request, or returns the open one for the same move."""
    caller.require("editor", key)
    with database.write() as session:
        number = versions.find(session, key, ref).number
        before = labels.version_of(session, key, label)
        labels.require_expected(session, key, label, expected, before)
        check_text("message", message)
        if before == number:
            raise Conflict(f'The label "{label}" of the {key} names version {number} already.')
        same_move = labels.open_requests(key).where(
            LabelRequest.label == label, LabelRequest.version == number
        )
        row = session.exec(same_move).first()
        return _info(row or ask_all(session, caller, [Asking(key, label, before, number, message)])[0])


def ask_all(session: Session, caller: Caller, askings: Sequence[Asking]) -> list[LabelRequest]:
    """Opens a request for each, with no checks and in few statements."""
    if not askings:
        return []
    last_id = session.exec(select(func.max(LabelRequest.id))).one() or 0
    rows = [
        LabelRequest(
            id=request_id,
            kind=asking.key.kind,
            name=asking.key.name,
            label=asking.label,
            version=asking.version,
            before=asking.before,
            message=asking.message,
            state="open",
            asked_by=caller.name,
            asked_at=now(),
            asker_hands=caller.identities,
        )
        for request_id, asking in enumerate(askings, last_id + 1)
    ]
    session.add_all(rows)
    for row in rows:
        audit.append(session, caller, "request_open", row.kind, row.name, row.version, terms(row))
    return rows


def terms(row: LabelRequest) -> dict[str, Any]:
    """What the audit entry that opens a request vouches for."""
    return {
        "request": row.id,
        "label": row.label,
        "before": row.before,
        "message": row.message,
        "identity": row.asker_hands,
    }


def decide(
    database: Database, caller: Caller, key: Key, request_id: int, decision: Decision, reply: str = ""
) -> RequestInfo:
    """An approval moves the label in the same transaction."""
    caller.require("editor", key)
    check_text("message", reply)
    with database.write() as session:
        row = _find(session, key, request_id)
        if refusal := _refusal(caller, row, decision):
            raise refusal
        _close(session, caller, row, decision, reply)
        if decision == "approve":
            labels.point(session, caller, key, row.label, row.version, {"request": row.id})
        return _info(row)


def withdraw_all(session: Session, caller: Caller, identity: str) -> None:
    """Withdraws the open requests of someone who is being shut out."""
    for row in session.exec(select(LabelRequest).where(LabelRequest.state == "open")).all():
        if row.asker_hands[0] == identity:
            _close(session, caller, row, "withdraw", f"{row.asked_by} was shut out.")


def _refusal(caller: Caller, row: LabelRequest, decision: Decision) -> ClusterbookError | None:
    is_own = caller.may_be(row.asker_hands, row.asked_at)
    if decision == "withdraw" and not is_own:
        return Forbidden(f"Only {row.asked_by} can withdraw request {row.id}. You can reject it.")
    if decision != "withdraw" and is_own:
        whose = f"Request {row.id} is your own"
        if caller.identity != row.asker_hands[0]:
            whose = f"A token counts as its maker. That makes request {row.id} by {row.asked_by} your own"
        return Forbidden(f"{whose}, so another editor must {decision} it. You can withdraw it.")
    if row.state == "outdated":
        return Conflict(f"Request {row.id} is outdated. {row.reply} Ask again if it is still wanted.")
    if row.state != "open":
        return Conflict(f"Request {row.id} has already been {row.state} by {row.closed_by}.")
    return None


def _close(session: Session, caller: Caller, row: LabelRequest, decision: Decision, reply: str) -> None:
    action, row.state = OUTCOMES[decision]
    row.closed_by, row.closed_at, row.reply = caller.name, now(), reply
    detail = {"request": row.id, "label": row.label, "asked_by": row.asked_by, "message": reply}
    audit.append(session, caller, action, row.kind, row.name, row.version, detail)


def get(database: Database, caller: Caller, key: Key, request_id: int) -> tuple[RequestInfo, list[Decision]]:
    """The request, and what this caller may do with it."""
    caller.require("reader", key)
    with database.read() as session:
        row = _find(session, key, request_id)
    may_decide = caller.may("editor", key)
    return _info(row), [each for each in OUTCOMES if may_decide and not _refusal(caller, row, each)]


def listing(
    database: Database,
    caller: Caller,
    key: Key | None = None,
    state: RequestState | None = None,
    window: Window = FIRST_PAGE,
) -> Page[RequestInfo]:
    """Newest first: those of one record, or all that the caller may read."""
    caller.require("reader", key)
    query = select(LabelRequest).order_by(col(LabelRequest.id).desc())
    if key:
        query = query.where(versions.belongs(LabelRequest, key))
    else:
        in_scope = and_(LabelRequest.kind == "clusters", caller.in_scope(LabelRequest.name))
        query = query.where(or_(LabelRequest.kind == "profiles", in_scope))
    if state:
        query = query.where(LabelRequest.state == state)
    if before := window.after("[0-9]{1,9}"):
        query = query.where(LabelRequest.id < int(before))
    with database.read() as session:
        if key:
            versions.find_record(session, key, archived_too=True)
        rows: list[LabelRequest]
        rows, cursor = window.rows(session, query, lambda row: row.id)
    return {"items": [_info(row) for row in rows], "next": cursor}


def waiting_for(database: Database, caller: Caller) -> list[RequestInfo]:
    """The open requests that this caller could approve, oldest first."""
    if not caller.may("editor"):
        return []
    query = select(LabelRequest).where(
        LabelRequest.state == "open", caller.in_scope(LabelRequest.name, "editor")
    )
    with database.read() as session:
        rows = session.exec(query.order_by(col(LabelRequest.id)))
        return [_info(row) for row in rows if not _refusal(caller, row, "approve")]


def standing(database: Database, caller: Caller, key: Key) -> tuple[set[str], list[RequestInfo]]:
    """The record's protected labels, and its open requests."""
    caller.require("reader", key)
    with database.read() as session:
        waiting = [_info(row) for row in session.exec(labels.open_requests(key))]
        return protections.labels_of(session, key), waiting


def running_launches(database: Database, caller: Caller, key: Key) -> list[LaunchInfo]:
    """For a reviewer, who should know what is using the cluster."""
    caller.require("reader", key)
    with database.read() as session:
        return launch_lists.running(session, key) if key.kind == "clusters" else []


def _find(session: Session, key: Key, request_id: int) -> LabelRequest:
    row = session.get(LabelRequest, request_id) if 0 < request_id <= LARGEST_NUMBER else None
    if row is None or (row.kind, row.name) != (key.kind, key.name):
        raise NotFound(f"The {key} has no request {request_id}.")
    return row


def _info(row: LabelRequest) -> RequestInfo:
    return cast(RequestInfo, row.model_dump(exclude={"asker_hands"}))
