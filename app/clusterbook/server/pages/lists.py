"""The lists of clusters and of profiles."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKind
from clusterbook.server.pages.rendering import render
from clusterbook.store import records
from clusterbook.store.paging import Window

router = APIRouter()


@router.get("/")
@router.get("/clusters")
@router.get("/profiles")
@needs("reader")
def list_page(
    request: Request,
    kind: RecordKind,
    database: Db,
    caller: CurrentCaller,
    q: str = "",
    archived: bool = False,
    cursor: str = "",
) -> Response:
    page = records.listing(database, caller, kind, Window(cursor=cursor), q, archived)
    return render(request, "list.html", kind=kind, page=page, archived=archived)
