"""The page of tokens: all of them for an admin, and their own for any other person."""

import hmac
import math
import secrets

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.access import LONGEST_DAYS, LONGEST_PERSONAL_DAYS, NewToken
from clusterbook.api_types.common import Role
from clusterbook.errors import ClusterbookError, Conflict, Forbidden, Invalid, NotFound
from clusterbook.findings import bad_parameter
from clusterbook.server.access import COOKIE, needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared.posts import Fields, Posted, choice
from clusterbook.server.pages.shared.rendering import notice, redirect, render
from clusterbook.store.callers import tokens
from clusterbook.store.callers.access import RANKS
from clusterbook.store.paging import Window
from clusterbook.text import quote

REVOKED = notice("revoked", "The token is revoked.")
_USUAL_PERSONAL_DAYS = "30"

router = APIRouter()


@router.get("/tokens")
@needs("reader")
def tokens_page(request: Request, database: Db, caller: CurrentCaller) -> Response:
    return _page(request, database, caller, {})


@router.post("/tokens")
@needs("reader")
def change_tokens(request: Request, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    tokens.require_manager(caller)
    try:
        if "revoke" in fields:
            tokens.revoke(database, caller, fields["revoke"], fields.get("created_at"))
            return redirect(request, "/tokens", done=REVOKED)
        created = _create(request, database, caller, fields)
    except (Invalid, Conflict, Forbidden, NotFound) as error:
        return _page(request, database, caller, fields, error=error)
    # No redirect: the secret is not stored, so only this answer can show it.
    return _page(request, database, caller, {}, created)


def _create(request: Request, database: Db, caller: CurrentCaller, fields: Fields) -> NewToken:
    name, scope, days = (fields.get(key, "").strip() for key in ("name", "scope", "days"))
    role = choice(fields, "role", Role, "reader")
    secret = _secret_of_form(request, fields)
    if fields.get("acts_as", "me" if caller.person_id else "itself") == "itself":
        seconds = _seconds(days, LONGEST_DAYS) if days else None
        return tokens.create(database, caller, name, role, scope or None, seconds, secret)
    if scope:
        raise bad_parameter("A token that acts as you has your scope. Leave the scope out.")
    seconds = _seconds(days or _USUAL_PERSONAL_DAYS, LONGEST_PERSONAL_DAYS)
    return tokens.create_personal(database, caller, name, role, seconds, secret)


def _secret_of_form(request: Request, fields: Fields) -> str | None:
    """The same for both posts of a double click, of which the browser shows only the second answer.

    Nobody else can work it out: the sign-in's cookie is the key, and only that cookie's hash is stored.
    """
    cookie = request.cookies.get(COOKIE)
    if not cookie or not fields.get("form_id"):
        return None
    return tokens.secret_from(hmac.digest(cookie.encode(), ascii(sorted(fields.items())).encode(), "sha256"))


def _seconds(days: str, longest: int) -> float:
    try:
        number = float(days)
    except ValueError:
        number = math.nan
    if not 0 < number <= longest:
        raise bad_parameter(
            f"A token cannot expire in {quote(days)} days. Give a number above 0, up to {longest:,}."
        )
    return number * 86400


def _page(
    request: Request,
    database: Db,
    caller: CurrentCaller,
    fields: Fields,
    created: NewToken | None = None,
    error: ClusterbookError | None = None,
) -> Response:
    return render(
        request,
        "tokens.html",
        error.status if error else 200,
        page=tokens.listing(database, caller, Window(cursor=request.query_params.get("cursor", ""))),
        fields=fields,
        created=created,
        error=error,
        form_id=secrets.token_urlsafe(16),
        roles=[role for role in RANKS if caller.may(role)],
        usual_role="editor" if caller.is_signed_in_person and caller.may("editor") else "reader",
        usual_days=_USUAL_PERSONAL_DAYS,
        longest_days=LONGEST_PERSONAL_DAYS,
    )
