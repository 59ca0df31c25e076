"""Puts the application together."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import anyio
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from clusterbook import __version__
from clusterbook.errors import ClusterbookError
from clusterbook.server import api, metrics, pages
from clusterbook.server.access import admit, identify
from clusterbook.server.background import repeating
from clusterbook.server.boot.delivery import Delivery
from clusterbook.server.boot.shortcut import BootShortcut
from clusterbook.server.dependencies import EXPENSIVE_AT_ONCE
from clusterbook.server.gate import Gate, error_response
from clusterbook.server.paths import route_path
from clusterbook.server.problems import invalid_request
from clusterbook.server.settings import Settings
from clusterbook.server.stopping import Stopping
from clusterbook.server.webhooks.dispatcher import sending_webhooks
from clusterbook.store.database import Database

_LOOK_UP_THREADS = 16


class _Application(FastAPI):
    """The Gate comes first, so that it sees every error, and the short cut skips all of FastAPI."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._gate = Gate(BootShortcut(super().__call__))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await self._gate.answer(scope, receive, send)


def create_app(database: Database, settings: Settings | None = None) -> FastAPI:
    app = _Application(
        title="Clusterbook",
        version=__version__,
        summary="Versioned, checked TensorFlow cluster definitions, served to every task at boot.",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(admit)],
        lifespan=_lifespan,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.database = database
    app.state.settings = settings or Settings()
    app.add_exception_handler(Exception, _leave_to_the_gate)
    for kind in (ClusterbookError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _answer_error)
    api.install(app)
    pages.install(app)
    return app


async def _leave_to_the_gate(request: Request, raised: Exception) -> Response:
    raise raised


async def _answer_error(request: Request, raised: Exception) -> Response:
    if isinstance(raised, RequestValidationError):
        return await error_response(request, invalid_request(raised.errors()))
    if isinstance(raised, ClusterbookError):
        return await error_response(request, raised)
    assert isinstance(raised, HTTPException)
    await identify(request)  # No route has checked the token, and a stranger learns nothing of the routes.
    reasons = {404: "There is nothing at this address.", 405: f"This address does not take {request.method}."}
    error = ClusterbookError(reasons.get(raised.status_code, raised.detail))
    error.status = raised.status_code
    response = await error_response(request, error)
    if raised.status_code == 405:  # Starlette would name only the methods of the first route that fits.
        response.headers["Allow"] = ", ".join(sorted(_allowed_methods(request)))
    return response


def _allowed_methods(request: Request) -> set[str]:
    methods: set[str] = set()
    for route in iter_route_contexts(request.app.routes):
        if route.methods and route.path_regex.match(route_path(request.scope)):
            methods.update(route.methods)
    return methods


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[dict[str, Delivery]]:
    database: Database = app.state.database
    loop = asyncio.get_running_loop()
    # Boot fetches look things up in these threads, and routes run in anyio's, so saves cannot crowd them out.
    loop.set_default_executor(ThreadPoolExecutor(_LOOK_UP_THREADS))
    app.state.expensive_work = anyio.CapacityLimiter(EXPENSIVE_AT_ONCE)
    delivery = Delivery(database)
    database.after_commit = lambda: loop.call_soon_threadsafe(delivery.waiters.look_now)
    stopping = Stopping(lambda: loop.call_soon_threadsafe(delivery.waiters.release_all))
    async with (
        delivery.running(),
        sending_webhooks(database, app.state.settings.public_url),
        repeating("counting requests", metrics.count, pause=0.25),
    ):
        yield {"delivery": delivery}  # The engine copies this into each request's `scope["state"]`.
        stopping.requests_are_done()
    database.after_commit = lambda: None
    database.close()
