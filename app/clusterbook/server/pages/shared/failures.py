"""Errors as pages. One that interrupts a form holds the form, so that it can be sent again."""

from http import HTTPStatus
from urllib.parse import quote

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from clusterbook.errors import ClusterbookError, Forbidden, Unauthorized
from clusterbook.server.pages.shared.origin import CrossSite
from clusterbook.server.pages.shared.posts import Fields, read_posted
from clusterbook.server.pages.shared.rendering import redirect, render
from clusterbook.server.pages.sign_in import carried, sign_in_page
from clusterbook.server.paths import route_path
from clusterbook.server.problems import headers_for

_PLAIN_PHRASES = {403: "Not allowed", 409: "Not possible now", 413: "Too large", 422: "Not understood"}


async def error_page(request: Request, error: ClusterbookError) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    here = quote(route_path(request.scope)) + (f"?{query}" if query else "")
    fields = await _interrupted_form(request, error)
    if isinstance(error, Unauthorized) and fields is None:
        return redirect(request, "/login") if here == "/" else redirect(request, "/login", next=here)
    held = None if fields is None else carried(fields)
    # Whoever signed in again with too weak a token gets another try.
    if isinstance(error, Unauthorized) or (isinstance(error, Forbidden) and "resume" in (fields or ())):
        response = sign_in_page(request, here, error, held)
    else:
        response = render(
            request,
            "error.html",
            error.status,
            error=error,
            phrase=_PLAIN_PHRASES.get(error.status) or HTTPStatus(error.status).phrase.capitalize(),
            held=held,
            here=here,
        )
    response.headers.update(headers_for(error))
    return response


async def _interrupted_form(request: Request, error: ClusterbookError) -> Fields | None:
    may_pass = isinstance(error, Unauthorized | Forbidden) or error.status >= 500
    if request.method != "POST" or isinstance(error, CrossSite) or not may_pass:
        return None
    try:
        return await read_posted(request)
    except (ClusterbookError, ClientDisconnect):
        return None
