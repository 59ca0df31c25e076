"""The audit log."""

from dataclasses import fields

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.errors import Invalid
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared.rendering import render
from clusterbook.store.audit_log.actions import ACTIONS, RECORD_ACTIONS, SUBJECTS
from clusterbook.store.audit_log.audit_search import Filter, entries
from clusterbook.store.paging import Window

router = APIRouter()


@router.get("/audit")
@needs("reader")
def audit_page(request: Request, database: Db, caller: CurrentCaller, cursor: str = "") -> Response:
    wanted = Filter(
        **{field.name: request.query_params.get(field.name, "").strip() for field in fields(Filter)}
    )
    page, error = None, None
    try:
        page = entries(database, caller, wanted, Window(cursor=cursor))
    except Invalid as invalid:
        error = invalid
    is_admin = caller.may("admin")
    return render(
        request,
        "audit.html",
        error.status if error else 200,
        page=page,
        error=error,
        actions=ACTIONS if is_admin else RECORD_ACTIONS,
        kinds=SUBJECTS if is_admin else ("clusters", "profiles"),
    )
