"""The one way in. Every request gets its size limits, error handling, log line and metrics here."""

import logging
import time
from collections.abc import Awaitable
from contextlib import closing

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clusterbook.errors import ClusterbookError
from clusterbook.server import headers, metrics, pages
from clusterbook.server.allowances import Allowances
from clusterbook.server.bodies import Body
from clusterbook.server.limits import HEAD_TOO_LARGE, MAX_HEAD_BYTES
from clusterbook.server.paths import is_page
from clusterbook.server.problems import problem
from clusterbook.text import printable

log = logging.getLogger("clusterbook.requests")

_LOGGED_ONLY_ON_FAILURE = {
    *("healthz", "readyz", "metrics", "static"),
    *("get_task", "get_rank", "place_task", "place_rank", "join_task", "join_rank", "report_task"),
}


class HeadTooLarge(ClusterbookError):
    status = 400


async def error_response(request: Request, error: ClusterbookError) -> Response:
    if not is_page(request.scope):
        return problem(error)
    return await pages.error_page(request, error)


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._allowances = Allowances()

    def answer(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] != "http":
            return self.app(scope, receive, send)
        if scope["method"] in ("GET", "HEAD"):  # No route reads the body of one.
            return self._answer(scope, receive, send)
        return self._answer_with_body(scope, receive, send)

    async def _answer_with_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(Body(scope, receive, send, self._allowances)) as body:
            await self._answer(scope, body.receive, body.send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        def watched_send(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        scope["state"]["caller"] = None
        try:
            _check_head(scope)
            if is_page(scope):
                pages.refuse_cross_site(Request(scope))
            await self.app(scope, receive, watched_send)
        except ClientDisconnect:
            return
        except Exception as error:
            if not isinstance(error, ClusterbookError):
                log.exception("Unexpected error")
                error = ClusterbookError("Something went wrong in the server, and its log has the cause.")
            if not status:
                response = await error_response(Request(scope, receive), error)
                await response(scope, receive, watched_send)
        _record(scope, status, time.perf_counter() - started)


def _check_head(scope: Scope) -> None:
    """The engines cut off an endless head, but let one through that arrives whole in a single read."""
    size = 0
    for name, value in scope["headers"]:
        size += len(name) + len(value)
    if size > MAX_HEAD_BYTES:
        raise HeadTooLarge(HEAD_TOO_LARGE)


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = getattr(scope.get("endpoint"), "__name__", "none")
    metrics.observe(scope["method"], route, status, None if b"wait=" in scope["query_string"] else seconds)
    if status >= 400 or route not in _LOGGED_ONLY_ON_FAILURE:
        caller = scope["state"]["caller"]
        who = f"{printable(headers.client_address(scope))} {caller.name if caller else '-'}"
        path = printable(scope["path"][:300])  # Without the query, which may hold a sign-in link's secret.
        log.info("%s %s %s %d %.0f ms", who, scope["method"], path, status, seconds * 1000)
