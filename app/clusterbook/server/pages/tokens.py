"""Tokens."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.access import NewToken
from clusterbook.api_types.common import Role
from clusterbook.errors import ClusterbookError, Conflict, Invalid
from clusterbook.findings import bad_parameter
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.posts import Fields, Posted, choice
from clusterbook.server.pages.rendering import redirect, render
from clusterbook.store import tokens
from clusterbook.store.paging import Window
from clusterbook.text import quote

router = APIRouter()


@router.get("/tokens")
@needs("admin")
def tokens_page(request: Request, database: Db, caller: CurrentCaller) -> Response:
    return _tokens(request, database, caller, {})


@router.post("/tokens")
@needs("admin")
def change_tokens(request: Request, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    try:
        if "revoke" in fields:
            tokens.revoke(database, caller, fields["revoke"])
            return redirect(request, "/tokens", done="revoked")
        created = tokens.create(
            database,
            caller,
            fields.get("name", "").strip(),
            choice(fields, "role", Role, "reader"),
            fields.get("scope", "").strip() or None,
            _seconds(fields.get("days", "").strip()),
        )
    except (Invalid, Conflict) as error:
        return _tokens(request, database, caller, fields, error=error)
    # No redirect: the secret is not stored, so only this answer can show it.
    return _tokens(request, database, caller, {}, created)


def _seconds(days: str) -> float | None:
    try:
        return float(days) * 86400 if days else None
    except ValueError:
        raise bad_parameter(f"{quote(days)} is not a number of days.") from None


def _tokens(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    fields: Fields,
    created: NewToken | None = None,
    error: ClusterbookError | None = None,
) -> Response:
    page = tokens.listing(database, caller, Window(cursor=request.query_params.get("cursor", "")))
    status = error.status if error else 200
    return render(request, "tokens.html", status, page=page, fields=fields, created=created, error=error)
