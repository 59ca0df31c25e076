"""The audit log."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.errors import Invalid
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.rendering import render
from clusterbook.store import audit
from clusterbook.store.paging import Window

router = APIRouter()


@router.get("/audit")
@needs("reader")
def audit_page(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    record: str = "",
    actor: str = "",
    action: str = "",
    since: str = "",
    cursor: str = "",
) -> Response:
    page, error = None, None
    try:
        window = Window(cursor=cursor)
        page = audit.entries(database, caller, window, record.strip(), actor.strip(), action, since.strip())
    except Invalid as invalid:
        error = invalid
    return render(request, "audit.html", 422 if error else 200, page=page, error=error, actions=audit.ACTIONS)
