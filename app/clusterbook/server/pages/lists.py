"""The lists of clusters and of profiles."""

import re

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKind
from clusterbook.server.pages.shared.rendering import render
from clusterbook.store.definitions import records, reviews
from clusterbook.store.launching import launch_lists
from clusterbook.store.machines import hosts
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
    host = _host_in(q) if kind == "clusters" and not archived and not cursor else None
    uses = hosts.find(database, caller, host) if host else None
    names = [item["name"] for item in page["items"]]
    return render(
        request,
        "list.html",
        kind=kind,
        page=page,
        archived=archived,
        host=host,
        uses=uses,
        activity=launch_lists.activity(database, caller, names) if kind == "clusters" else {},
        waiting=reviews.waiting_for(database, caller),
    )


def _host_in(search: str) -> str | None:
    """People search by host, or paste a whole address from an error message."""
    search = search.strip()
    return next(filter(hosts.is_host, (search, re.sub(":[0-9]+$", "", search))), None)
