"""The faster engine, from the extra `clusterbook[granian]`. Its workers are always child processes."""

import os
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import Any, cast

from granian import Granian
from granian.constants import HTTPModes, Interfaces, SSLProtocols
from granian.http import HTTP1Settings
from granian.log import LogLevels
from starlette.types import ASGIApp, Receive, Scope, Send

from clusterbook.server.engines import BACKLOG, LOGGING, Listener, granian_readers
from clusterbook.server.engines.watchdog import Watchdog
from clusterbook.server.limits import CLIENT_MAY_STALL, MAX_HEAD_BYTES
from clusterbook.server.stopping import LAST_MOMENT

# Granian answers 503 past this many requests. Waiters have a limit of their own, which must be met first.
_REQUESTS_AT_ONCE = 65_536


def run(listener: Listener) -> None:
    server = Granian(
        "clusterbook",
        address=listener.host if ":" in listener.host else socket.gethostbyname(listener.host),
        port=listener.port,
        interface=Interfaces.ASGI,
        workers=listener.workers,
        ssl_cert=listener.tls_cert,
        ssl_key=listener.tls_key or listener.tls_cert,
        ssl_protocol_min=SSLProtocols.tls12,
        backlog=BACKLOG,
        backpressure=_REQUESTS_AT_ONCE,
        # While it waits to learn which HTTP a client speaks, granian would apply no timeout.
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(
            header_read_timeout=CLIENT_MAY_STALL * 1000, max_buffer_size=MAX_HEAD_BYTES
        ),
        websockets=False,
        log_dictconfig=LOGGING,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=LAST_MOMENT + 1,
    )
    watchdog = Watchdog()
    watchdog.watch_workers()
    server.serve(target_loader=partial(_load, listener, watchdog), wrap_loader=False)


def _load(listener: Listener, watchdog: Watchdog) -> ASGIApp:
    """Called in each worker. It adds what uvicorn does itself, so that the application sees no difference."""
    from clusterbook.server.worker import application

    _let_threads_finish_their_turn()
    app = granian_readers.in_pieces(application())
    granian_readers.drop_those_that_stop()
    watchdog.show_signs_of_life()
    if listener.trusted_proxies:
        from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

        app = cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, app), listener.trusted_proxies))
    return _under_prefix(app, listener.prefix) if listener.prefix else app


def _let_threads_finish_their_turn() -> None:
    """Granian reads requests in one thread and answers them in another.

    Where the two share a core, each would interrupt the other at every request. Under this policy they take
    turns at whole batches, which saves a seventh of a boot fetch's cost. Their share of the CPU is the same.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # Some sandboxes refuse it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = prefix
            scope["path"] = prefix + scope["path"]
            scope["raw_path"] = prefix.encode() + scope["raw_path"]
        await app(scope, receive, send)

    return prefixed
