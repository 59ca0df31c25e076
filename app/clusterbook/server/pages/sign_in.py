"""Signing in with a token or a link, and signing out."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from clusterbook.errors import ClusterbookError, Unauthorized, Unavailable
from clusterbook.server.access import COOKIE, needs
from clusterbook.server.dependencies import Db
from clusterbook.server.oidc.settings import oidc_settings
from clusterbook.server.pages.shared.action_names import action_name
from clusterbook.server.pages.shared.origin import is_https
from clusterbook.server.pages.shared.posts import Fields, Posted
from clusterbook.server.pages.shared.rendering import redirect, render, root
from clusterbook.store.callers import sign_ins

# Browsers read a second slash or a backslash as the start of another host, and skip tabs and newlines.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter()
Next = Annotated[str, Query(alias="next")]


def local_path(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


def carried(fields: Fields) -> Fields:
    """What to hold in hidden inputs until the form can be sent again."""
    return {name: value for name, value in fields.items() if name not in ("token", "resume")}


def sign_in_page(
    request: Request, target: str, error: ClusterbookError | None = None, held: Fields | None = None
) -> Response:
    """`held` is a form that was posted to `target`, and that signing in sends there again."""
    target, oidc = local_path(target), oidc_settings()
    return render(
        request,
        "login.html",
        error.status if error else 200,
        target=target,
        error=error,
        held=held,
        held_action=None if held is None else action_name(target, held),
        # The provider sends the browser back to the public address, so the attempt must begin there too.
        company_sign_in=oidc and f"{oidc.public_url}/login/oidc",
    )


@router.get("/login")
@needs("anyone")
def login_form(request: Request, target: Next = "/") -> Response:
    return sign_in_page(request, target)


@router.post("/login")
@needs("anyone")
def login(request: Request, fields: Posted, database: Db, target: Next = "/") -> Response:
    held = carried(fields) if "resume" in fields else None
    try:
        secret = sign_ins.start(database, fields.get("token", "").strip())
    except (Unauthorized, Unavailable) as error:
        return sign_in_page(request, target, error, held)
    # A 307 makes the browser post the held form again, to where it was going.
    response = redirect(request, local_path(target), 303 if held is None else 307)
    set_cookie(request, response, COOKIE, secret, sign_ins.TOKEN_SECONDS)
    return response


@router.get("/login/link")
@needs("anyone")
def login_link(request: Request, database: Db, code: str = "") -> Response:
    try:
        secret = sign_ins.redeem(database, code)
    except Unauthorized as error:
        return sign_in_page(request, "/", error)
    response = redirect(request, "/")
    set_cookie(request, response, COOKIE, secret, sign_ins.TOKEN_SECONDS)
    return response


@router.post("/logout")
@needs("anyone")
def logout(request: Request, database: Db) -> Response:
    if cookie := request.cookies.get(COOKIE):
        sign_ins.end(database, cookie)
    response = redirect(request, "/login")
    response.delete_cookie(COOKIE, path=root(request) or "/")
    return response


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    seconds: int,
    path: str = "",
    public_url: str = "",
) -> None:
    """A browser that comes back from the provider sends no Origin, so only `public_url` may tell of HTTPS."""
    response.set_cookie(
        name,
        value,
        max_age=seconds,
        path=root(request) + path or "/",
        secure=is_https(request) or public_url.startswith("https:"),
        httponly=True,
        samesite="lax",
    )
