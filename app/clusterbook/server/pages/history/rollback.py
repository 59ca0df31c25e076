"""Rolling back, after a look at what that would change."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.definition.diff import renumbered
from clusterbook.errors import ClusterbookError, Invalid, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared import meanwhile
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.refs import typed_ref
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.server.pages.shared.rows import page_of
from clusterbook.store.definitions import history, records, saves
from clusterbook.store.names import Key

ROLLED_BACK = notice("rolled-back", "Rolled back, as a new version.")
SAME_ALREADY = notice("same-already", "The newest version has those values already, so no version was added.")

router = APIRouter()


@router.get("/rollback")
@needs("editor")
@expensive
def rollback_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str, page: int = 1
) -> Response:
    return _confirmation(request, key, database, caller, {"ref": typed_ref(ref)}, page)


@router.post("/rollback")
@needs("editor")
@expensive
def roll_back(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    seen = meanwhile.seen_in(fields)
    try:
        saved = saves.rollback(
            database,
            caller,
            key,
            fields.get("ref", ""),
            seen_stamps={seen.stamp} if seen else None,
            seen_archived=bool(seen and seen.archived),
            message=fields.get("message", ""),
        )
    except (Invalid, Stale) as error:
        return keep_for_back(_confirmation(request, key, database, caller, fields, error=error))
    newest = saved.version
    # The browser shows the answer to the second click of a double click, which finds the work done.
    by_first_click = seen and newest.number == seen.number + 1 and newest.author == caller.name
    return redirect(
        request, path_of(key), done=ROLLED_BACK if saved.is_new_version or by_first_click else SAME_ALREADY
    )


def _confirmation(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    fields: Fields,
    page: int = 1,
    error: ClusterbookError | None = None,
) -> Response:
    caller.require("editor", key)
    opened = records.open_version(database, caller, key)
    compared = history.compare(database, caller, key, str(opened.newest), fields.get("ref", ""))
    return render(
        request,
        "rollback.html",
        error.status if error else 200,
        key=key,
        opened=opened,
        compared=compared,
        rows=page_of(compared["changes"], page),
        moved=renumbered(compared["changes"]),
        meanwhile=meanwhile.behind(error, database, caller, key, meanwhile.seen_in(fields)),
        message=fields.get("message", ""),
        error=error,
    )
