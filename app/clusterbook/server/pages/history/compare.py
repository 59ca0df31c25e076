"""The difference between two versions, and who last set each value."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.definition.diff import renumbered
from clusterbook.errors import Invalid, NotFound
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared.meanwhile import saves_between
from clusterbook.server.pages.shared.refs import typed_ref
from clusterbook.server.pages.shared.rendering import expensive, render
from clusterbook.server.pages.shared.rows import matches, page_of
from clusterbook.store.definitions import history, records

router = APIRouter()


@router.get("/diff")
@needs("reader")
@expensive
def diff_page(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    base: str = "",
    ref: str = "",
    page: int = 1,
) -> Response:
    try:
        compared = history.compare(
            database, caller, key, typed_ref(base) if base.strip() else None, typed_ref(ref)
        )
    except (Invalid, NotFound) as error:
        opened = records.open_version(database, caller, key)
        return render(request, "diff.html", error.status, key=key, opened=opened, error=error)
    older, newer = sorted((compared["base"], compared["version"]))
    return render(
        request,
        "diff.html",
        key=key,
        opened=records.open_version(database, caller, key, str(compared["version"])),
        compared=compared,
        saves=saves_between(database, caller, key, older, newer),
        rows=page_of(compared["changes"], page),
        moved=renumbered(compared["changes"]),
        error=None,
    )


@router.get("/blame")
@needs("reader")
@expensive
def blame_page(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    ref: str = "",
    q: str = "",
    page: int = 1,
) -> Response:
    opened = records.open_version(database, caller, key, typed_ref(ref))
    items = history.blame(database, caller, key, str(opened.version.number))["items"]
    if q:
        items = [item for item in items if matches(q, item["path"], item["value"], item["author"])]
    return render(request, "blame.html", key=key, opened=opened, rows=page_of(items, page))
