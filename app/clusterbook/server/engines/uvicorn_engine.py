"""The default engine."""

import logging
from contextlib import suppress
from typing import Any

import uvicorn
import uvloop
from uvicorn.supervisors import Multiprocess

from clusterbook.server.engines import (
    BACKLOG,
    LOGGING,
    WORKER_MAY_STALL,
    Listener,
    drop_clients_that_stop_reading,
)
from clusterbook.server.engines.uvicorn_protocol import Protocol, keep_closing_stalled_connections
from clusterbook.server.limits import CLIENT_MAY_STALL
from clusterbook.server.stopping import TIME_TO_FINISH

# libuv accepts one connection for each listening socket in a turn of the loop. With copies of the socket,
# tasks that start together share a turn and its look at the database, which saves a fifth of their cost.
_ACCEPTED_AT_ONCE = 8


def run(listener: Listener) -> None:
    config = uvicorn.Config(
        "clusterbook.server.worker:application",
        factory=True,
        host=listener.host,
        port=listener.port,
        workers=listener.workers,
        ssl_certfile=listener.tls_cert,
        ssl_keyfile=listener.tls_key,
        root_path=listener.prefix,
        proxy_headers=bool(listener.trusted_proxies),
        forwarded_allow_ips=listener.trusted_proxies,
        backlog=BACKLOG,
        loop=f"{__name__}:Loop",
        http=Protocol,
        ws="none",
        access_log=False,
        server_header=False,
        log_config=LOGGING,
        log_level=logging.WARNING,
        timeout_graceful_shutdown=TIME_TO_FINISH,
        timeout_worker_healthcheck=WORKER_MAY_STALL,
    )
    listening = config.bind_socket()
    drop_clients_that_stop_reading(listening)
    sockets = [listening, *(listening.dup() for _ in range(_ACCEPTED_AT_ONCE - 1))]
    with suppress(KeyboardInterrupt):
        if listener.workers > 1:
            Multiprocess(config, sockets).run()
        else:
            uvicorn.Server(config).run(sockets)


class Loop(uvloop.Loop):
    """uvicorn has no option for the time that a client may take over a TLS handshake or a request's head."""

    def __init__(self) -> None:
        super().__init__()
        self.call_soon(keep_closing_stalled_connections)

    async def create_server(self, *arguments: Any, **options: Any) -> Any:
        if options.get("ssl"):
            options["ssl_handshake_timeout"] = CLIENT_MAY_STALL
        return await super().create_server(*arguments, **options)
