"""The one way in. Every request is refused unless its path is listed as open or its caller may go on."""

import logging
import re
import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clusterbook.api_types.common import Role
from clusterbook.errors import ClusterbookError, Unauthorized
from clusterbook.server import headers, metrics, pages
from clusterbook.server.dependencies import route_path
from clusterbook.server.problems import problem
from clusterbook.store import sign_ins
from clusterbook.store.access import Caller
from clusterbook.text import printable
from clusterbook.wire.limits import check_size

log = logging.getLogger("clusterbook.requests")

_OPEN = re.compile(r"/(healthz|readyz|openapi\.json|docs|login|login/link|logout|static/.*)")
_FOR_PROGRAMS = re.compile(r"/(api(/.*)?|healthz|readyz|metrics|openapi\.json)", re.DOTALL)
_ADMINS_ONLY = re.compile(r"(/api/v1)?/tokens(/.*)?", re.DOTALL)
_POSTS_THAT_ONLY_READ = re.compile(r"(/api/v1)?/convert(/.*)?", re.DOTALL)


def least_role(method: str, path: str) -> Role | None:
    """None for an open path. The store checks the role again, and the scope, with the record in hand."""
    if _OPEN.fullmatch(path):
        return None
    if _ADMINS_ONLY.fullmatch(path):
        return "admin"
    return "reader" if method in ("GET", "HEAD") or _POSTS_THAT_ONLY_READ.fullmatch(path) else "editor"


async def error_response(request: Request, error: ClusterbookError) -> Response:
    if _FOR_PROGRAMS.fullmatch(route_path(request)):
        return problem(error)
    return await pages.error_page(request, error)


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def watched_send(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        request = Request(scope, _limited(receive))
        try:
            await _admit(request)
            await self.app(scope, request.receive, watched_send)
        except ClientDisconnect:
            return
        except Exception as error:
            if not isinstance(error, ClusterbookError):
                log.exception("Unexpected error")
                error = ClusterbookError("Something went wrong in the server, and its log has the cause.")
            if not status:
                await (await error_response(request, error))(scope, receive, watched_send)
        seconds = time.perf_counter() - started
        route = getattr(scope.get("route"), "name", "none")
        metrics.observe(request.method, route, status, None if b"wait=" in scope["query_string"] else seconds)
        if status >= 400 or route not in ("healthz", "readyz", "metrics", "static"):
            log_request(scope, status, seconds)


def log_request(scope: Scope, status: int, seconds: float) -> None:
    """Without the query, which may hold a sign-in link's secret."""
    caller = scope.get("state", {}).get("caller")
    path = printable(scope["path"][:300])
    who = f"{printable(headers.client_address(scope))} {caller.name if caller else '-'}"
    log.info("%s %s %s %d %.0f ms", who, scope["method"], path, status, seconds * 1000)


async def _admit(request: Request) -> None:
    path = route_path(request)
    is_page = not _FOR_PROGRAMS.fullmatch(path)
    request.state.caller = None
    length = request.headers.get("content-length", "")
    if is_page:
        pages.refuse_cross_site(request)
    if role := least_role(request.method, path):
        request.state.caller = await identify(request, by_cookie=is_page)
        request.state.caller.require(role)
    check_size(int(length) if length.isdecimal() else 0)


async def identify(request: Request, by_cookie: bool) -> Caller:
    """The API never takes the cookie, so no other site can make a browser call it."""
    caches, address = request.app.state.delivery.caches, headers.client_address(request.scope)
    snapshot = await caches.snapshot()
    if by_cookie and (cookie := request.cookies.get(pages.COOKIE)):
        return await run_in_threadpool(sign_ins.caller_of, caches.database, cookie, address)
    if by_cookie and "authorization" not in request.headers:
        raise Unauthorized("Sign in to go on.")
    caller: Caller = await caches.caller(snapshot, headers.bearer(headers.by_name(request.scope)), address)
    return caller


def _limited(receive: Receive) -> Receive:
    received = 0

    async def limited_receive() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check_size(received)
        return message

    return limited_receive
