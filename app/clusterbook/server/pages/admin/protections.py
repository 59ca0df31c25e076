"""The admins' page of protected labels."""

from contextlib import suppress

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.errors import Invalid, NotFound
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared.posts import Fields, Posted
from clusterbook.server.pages.shared.rendering import notice, redirect, render
from clusterbook.store.definitions import protections
from clusterbook.store.paging import Window

PROTECTED = notice("protected", "The label is protected.")
UNPROTECTED = notice("unprotected", "The protection is removed.")

router = APIRouter(prefix="/protections")


@router.get("")
@needs("admin")
def protections_page(request: Request, database: Db, caller: CurrentCaller) -> Response:
    return _page(request, database, caller, {})


@router.post("")
@needs("admin")
def change_protections(request: Request, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    if "remove" in fields:
        with suppress(NotFound):  # As after a double click.
            protections.unprotect(database, caller, fields["remove"])
        return redirect(request, "/protections", done=UNPROTECTED)
    label, scope = fields.get("label", "").strip(), fields.get("scope", "").strip()
    try:
        protections.protect(database, caller, label, scope or None)
    except Invalid as error:
        return _page(request, database, caller, fields, error)
    return redirect(request, "/protections", done=PROTECTED)


def _page(
    request: Request, database: Db, caller: CurrentCaller, fields: Fields, error: Invalid | None = None
) -> Response:
    page = protections.listing(database, caller, Window(cursor=request.query_params.get("cursor", "")))
    status = error.status if error else 200
    return render(request, "protections.html", status, page=page, fields=fields, error=error)
