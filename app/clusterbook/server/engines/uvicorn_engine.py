"""The default engine."""

import logging
from typing import Any

import uvicorn
import uvloop

from clusterbook.server.engines import BACKLOG, LOGGING, WORKER_MAY_STALL, Listener
from clusterbook.server.engines.uvicorn_protocol import Protocol, keep_closing_stalled_connections
from clusterbook.server.limits import CLIENT_MAY_STALL
from clusterbook.server.stopping import TIME_TO_FINISH


def run(listener: Listener) -> None:
    uvicorn.run(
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


class Loop(uvloop.Loop):
    """uvicorn has no option for the time that a client may take over a TLS handshake or a request's head."""

    async def create_server(self, *arguments: Any, **options: Any) -> Any:
        keep_closing_stalled_connections()
        if options.get("ssl"):
            options["ssl_handshake_timeout"] = CLIENT_MAY_STALL
        return await super().create_server(*arguments, **options)
