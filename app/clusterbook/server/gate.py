"""The one way in. Every request gets its size limit, error handling, log line and metrics here."""

import logging
import time

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clusterbook.errors import ClusterbookError
from clusterbook.server import headers, metrics, pages
from clusterbook.server.paths import is_page
from clusterbook.server.problems import problem
from clusterbook.text import printable
from clusterbook.wire.limits import check_size

log = logging.getLogger("clusterbook.requests")

_LOGGED_ONLY_ON_FAILURE = {"healthz", "readyz", "metrics", "static", "get_task", "get_rank"}


async def error_response(request: Request, error: ClusterbookError) -> Response:
    if not is_page(request.scope):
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

        request = Request(scope, _limited(scope, receive))
        request.state.caller = None
        try:
            if is_page(scope):
                pages.refuse_cross_site(request)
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
        route = getattr(scope.get("endpoint"), "__name__", "none")
        metrics.observe(request.method, route, status, None if b"wait=" in scope["query_string"] else seconds)
        if status >= 400 or route not in _LOGGED_ONLY_ON_FAILURE:
            _log_request(scope, status, seconds)


def _log_request(scope: Scope, status: int, seconds: float) -> None:
    """Without the query, which may hold a sign-in link's secret."""
    caller = scope.get("state", {}).get("caller")
    path = printable(scope["path"][:300])
    who = f"{printable(headers.client_address(scope))} {caller.name if caller else '-'}"
    log.info("%s %s %s %d %.0f ms", who, scope["method"], path, status, seconds * 1000)


def _limited(scope: Scope, receive: Receive) -> Receive:
    received = 0

    async def limited_receive() -> Message:
        nonlocal received
        announced = headers.by_name(scope).get(b"content-length", b"")
        check_size(int(announced) if announced.isdigit() else 0)
        message = await receive()
        received += len(message.get("body", b""))
        check_size(received)
        return message

    return limited_receive
