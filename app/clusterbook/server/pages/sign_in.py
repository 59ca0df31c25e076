"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from clusterbook.errors import ClusterbookError, Unauthorized, Unavailable
from clusterbook.server.access import COOKIE, needs
from clusterbook.server.dependencies import Db
from clusterbook.server.pages.origin import is_https
from clusterbook.server.pages.posts import Fields, Posted
from clusterbook.server.pages.rendering import redirect, render, root
from clusterbook.store import sign_ins

# Browsers read a second slash or a backslash as the start of another host, and skip tabs and newlines.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter()
Next = Annotated[str, Query(alias="next")]


def _local(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


def carried(fields: Fields) -> Fields:
    """What to hold in hidden inputs until the form can be sent again."""
    return {name: value for name, value in fields.items() if name not in ("token", "resume")}


def sign_in_page(
    request: Request, target: str, error: ClusterbookError | None = None, held: Fields | None = None
) -> Response:
    status = error.status if error else 200
    return render(request, "login.html", status, target=_local(target), error=error, held=held)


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
    return _signed_in(request, redirect(request, _local(target), 303 if held is None else 307), secret)


@router.get("/login/link")
@needs("anyone")
def login_link(request: Request, database: Db, code: str = "") -> Response:
    try:
        return _signed_in(request, redirect(request, "/"), sign_ins.redeem(database, code))
    except Unauthorized as error:
        return sign_in_page(request, "/", error)


@router.post("/logout")
@needs("anyone")
def logout(request: Request, database: Db) -> Response:
    if cookie := request.cookies.get(COOKIE):
        sign_ins.end(database, cookie)
    response = redirect(request, "/login")
    response.delete_cookie(COOKIE, path=root(request) or "/")
    return response


def _signed_in(request: Request, response: Response, secret: str) -> Response:
    response.set_cookie(
        COOKIE,
        secret,
        max_age=sign_ins.TOKEN_SECONDS,
        path=root(request) or "/",
        secure=is_https(request),
        httponly=True,
        samesite="lax",
    )
    return response
