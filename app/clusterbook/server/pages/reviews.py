"""Requests to move a label: asking, reviewing, and the list of them."""

from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.reviews import Decision
from clusterbook.definition.diff import renumbered
from clusterbook.definition.names import check_label
from clusterbook.errors import ClusterbookError, Conflict, Forbidden, Invalid, NotFound, Stale
from clusterbook.findings import bad_parameter
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared.meanwhile import saves_between
from clusterbook.server.pages.shared.posts import Fields, Posted, choice
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.server.pages.shared.rows import page_of
from clusterbook.store.definitions import history, labels, records, reviews
from clusterbook.store.names import Key, ref_number
from clusterbook.store.paging import Window

OVERRIDDEN = notice("overridden", "The label is moved, and your reason is in the audit log.")

router = APIRouter()
record_router = APIRouter(prefix="/{name}/requests")


@router.get("/requests")
@needs("reader")
def requests_page(
    request: Request, database: Db, caller: CurrentCaller, closed: bool = False, cursor: str = ""
) -> Response:
    page = reviews.listing(database, caller, None, None if closed else "open", Window(cursor=cursor))
    yours = {waiting["id"] for waiting in reviews.waiting_for(database, caller)}
    return render(request, "requests.html", page=page, yours=yours, closed=closed)


@record_router.get("/new")
@needs("editor")
@expensive
def new_request_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, label: str, ref: str = LATEST
) -> Response:
    return _asking(request, database, caller, key, {"label": label, "ref": ref})


@record_router.post("/new")
@needs("editor")
@expensive
def open_request(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    label, ref, message = (fields.get(name, "") for name in ("label", "ref", "message"))
    try:
        seen = ref_number(fields.get("seen", "0")) or None
        if "override" in fields:
            labels.set_label(database, caller, key, label, ref, expected=seen, override=message)
            return redirect(request, f"{path_of(key)}/history", done=OVERRIDDEN)
        opened = reviews.open_request(database, caller, key, label, ref, message, seen)
    except (Invalid, Stale, Conflict, NotFound) as error:
        return _asking(request, database, caller, key, fields, error)
    return redirect(request, f"{path_of(key)}/requests/{opened['id']}")


def _asking(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    key: Key,
    fields: Fields,
    error: ClusterbookError | None = None,
) -> Response:
    caller.require("editor", key)
    label = fields.get("label", "")
    check_label(label)
    opened = records.open_version(database, caller, key, fields.get("ref", ""))
    move = _move(database, caller, key, opened, opened.labels.get(label))
    status = error.status if error else 200
    return render(request, "request_new.html", status, **move, label=label, fields=fields, error=error)


@record_router.get("/{number}")
@needs("reader")
@expensive
def request_page(
    request: Request, key: RecordKey, number: int, database: Db, caller: CurrentCaller
) -> Response:
    return _review(request, database, caller, key, number)


@record_router.post("/{number}")
@needs("editor")
@expensive
def decide(
    request: Request, key: RecordKey, number: int, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    reply, decision = fields.get("message", ""), choice(fields, "decision", Decision)
    if decision is None:
        raise bad_parameter("The form does not say whether to approve or reject.")
    try:
        reviews.decide(database, caller, key, number, decision, reply)
    except (Invalid, Forbidden, Conflict) as error:
        asked, _ = reviews.get(database, caller, key, number)
        is_second_click = (asked["state"], asked["closed_by"]) == (reviews.OUTCOMES[decision][1], caller.name)
        if not is_second_click:
            return _review(request, database, caller, key, number, reply=reply, error=error)
    return redirect(request, f"{path_of(key)}/requests/{number}")


def _review(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    key: Key,
    number: int,
    reply: str = "",
    error: ClusterbookError | None = None,
) -> Response:
    asked, decisions = reviews.get(database, caller, key, number)
    opened = records.open_version(database, caller, key, str(asked["version"]))
    move = _move(database, caller, key, opened, asked["before"])
    status = error.status if error else 200
    return render(
        request, "request.html", status, **move, asked=asked, decisions=decisions, reply=reply, error=error
    )


def _move(
    database: Db, caller: CurrentCaller, key: Key, opened: records.Opened, before: int | None
) -> dict[str, Any]:
    """What parts/move.html shows of a label's move from `before` to the opened version."""
    after = opened.version.number
    changes = history.compare(database, caller, key, str(before or 0), str(after))["changes"]
    low, high = sorted((before or 0, after))
    return {
        "key": key,
        "opened": opened,
        "before": before,
        "rows": page_of(changes),
        "moved": renumbered(changes),
        "saves": saves_between(database, caller, key, low, high),
        "running": reviews.running_launches(database, caller, key),
    }
