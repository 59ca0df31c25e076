"""What clusters and profiles share: history, comparing, blame, rollback, labels, downloads, the archive."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.forms import RecordForm
from clusterbook.definition.diff import renumbered
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.errors import ClusterbookError, Invalid, NotFound, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.posts import Fields, Posted
from clusterbook.server.pages.rendering import download, expensive, path_of, redirect, render
from clusterbook.server.pages.rows import matches, page_of
from clusterbook.store import archive, history, labels, records, saves
from clusterbook.store.names import LATEST, Key
from clusterbook.store.paging import Window
from clusterbook.wire import formats

router = APIRouter(prefix="/{name}")


@router.get("/history")
@needs("reader")
@expensive
def history_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, cursor: str = ""
) -> Response:
    return _timeline(request, key, database, caller, cursor, {})


@router.post("/history")
@needs("editor")
@expensive
def change_label(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    try:
        if "remove" in fields:
            labels.remove_label(database, caller, key, fields["remove"])
        else:
            label, ref = fields.get("label", "").strip(), fields.get("ref", "").strip()
            labels.set_label(database, caller, key, label, ref or LATEST)
    except (Invalid, NotFound) as error:
        return _timeline(request, key, database, caller, "", fields, error)
    return redirect(
        request, f"{path_of(key)}/history", done="unlabelled" if "remove" in fields else "labelled"
    )


def _timeline(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    cursor: str,
    fields: Fields,
    error: ClusterbookError | None = None,
) -> Response:
    return render(
        request,
        "history.html",
        error.status if error else 200,
        key=key,
        opened=records.open_version(database, caller, key),
        page=history.timeline(database, caller, key, Window(limit=30, cursor=cursor)),
        fields=fields,
        error=error,
    )


@router.get("/diff")
@needs("reader")
@expensive
def diff_page(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    base: str = "",
    ref: str = LATEST,
    page: int = 1,
) -> Response:
    compared = history.compare(database, caller, key, base.strip() or None, ref.strip() or LATEST)
    return render(
        request,
        "diff.html",
        key=key,
        opened=records.open_version(database, caller, key, str(compared["version"])),
        compared=compared,
        rows=page_of(compared["changes"], page),
        moved=renumbered(compared["changes"]),
    )


@router.get("/blame")
@needs("reader")
@expensive
def blame_page(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    ref: str = LATEST,
    q: str = "",
    page: int = 1,
) -> Response:
    opened = records.open_version(database, caller, key, ref or LATEST)
    items = history.blame(database, caller, key, str(opened.version.number))["items"]
    if q:
        items = [item for item in items if matches(q, item["path"], item["value"], item["author"])]
    return render(request, "blame.html", key=key, opened=opened, rows=page_of(items, page))


@router.get("/rollback")
@needs("editor")
@expensive
def rollback_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str, page: int = 1
) -> Response:
    return _confirmation(request, key, database, caller, ref, page)


@router.post("/rollback")
@needs("editor")
@expensive
def roll_back(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    ref, message = fields.get("ref", ""), fields.get("message", "")
    seen_stamps = {fields["base"]} if "base" in fields else None
    try:
        saved = saves.rollback(database, caller, key, ref, seen_stamps=seen_stamps, message=message)
    except (Invalid, Stale) as error:
        return _confirmation(request, key, database, caller, ref, 1, message, error)
    return redirect(request, path_of(key), done="rolled-back" if saved.is_new_version else "unchanged")


def _confirmation(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    ref: str,
    page: int,
    message: str = "",
    error: ClusterbookError | None = None,
) -> Response:
    caller.require("editor", key)
    opened = records.open_version(database, caller, key)
    compared = history.compare(database, caller, key, str(opened.newest), ref)
    return render(
        request,
        "rollback.html",
        error.status if error else 200,
        key=key,
        opened=opened,
        base=opened.version.stamp,
        compared=compared,
        rows=page_of(compared["changes"], page),
        moved=renumbered(compared["changes"]),
        message=message,
        error=error,
    )


@router.get("/download")
@needs("reader")
@expensive
def download_version(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    form: RecordForm = "json",
    ref: str = LATEST,
) -> Response:
    opened = records.open_version(database, caller, key, ref)
    content = formats.rewrite(MESSAGE_OF[key.kind], opened.body, form)
    return download(content, f"{key.name}-v{opened.version.number}", form)


@router.post("/archive")
@needs("editor")
def archive_record(request: Request, key: RecordKey, database: Db, caller: CurrentCaller) -> Response:
    archive.set_archived(database, caller, key, True)
    return redirect(request, path_of(key))


@router.post("/restore")
@needs("editor")
def restore_record(request: Request, key: RecordKey, database: Db, caller: CurrentCaller) -> Response:
    archive.set_archived(database, caller, key, False)
    return redirect(request, path_of(key), done="restored")
