"""Starts the server: the database, the first token, then uvicorn."""

import gc
import logging
import os
import resource
import socket
import ssl
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from clusterbook.errors import ClusterbookError
from clusterbook.server import first_token
from clusterbook.server.protocol import BoundedProtocol
from clusterbook.server.settings import Settings
from clusterbook.store.migrate import migrate

_WANTED_OPEN_FILES = 65_536
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": logging.WARNING},
    "loggers": {"clusterbook": {"level": logging.INFO}},
}


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    workers: int
    tls_cert: Path | None
    tls_key: Path | None
    root_path: str
    trusted_proxies: str

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return f"{'https' if self.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


def serve(listener: Listener) -> None:
    settings = Settings()
    settings.first_token()
    _check(listener)
    _raise_open_file_limit()
    with closing(settings.open_database()) as database:
        migrate(database)
        lines = [f"Clusterbook is starting at {listener.url}, with its data in {database}"]
        lines += first_token.prepare(settings, database, listener.url)
    print("\n".join(lines), flush=True)

    with ExitStack() as stack:
        if listener.workers > 1:  # Read by prometheus_client, as each worker imports it.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                TemporaryDirectory(prefix="clusterbook-")
            )
        uvicorn.run(
            f"{__name__}:application",
            factory=True,
            host=listener.host,
            port=listener.port,
            workers=listener.workers,
            ssl_certfile=listener.tls_cert,
            ssl_keyfile=listener.tls_key,
            root_path=f"/{listener.root_path.strip('/')}".rstrip("/"),
            proxy_headers=bool(listener.trusted_proxies),
            forwarded_allow_ips=listener.trusted_proxies,
            backlog=8192,
            http=BoundedProtocol,
            ws="none",
            access_log=False,
            server_header=False,
            log_config=_LOGGING,
            log_level=logging.WARNING,
            timeout_graceful_shutdown=30,
            timeout_worker_healthcheck=15,
        )


def application() -> ASGIApp:
    """Called in each worker."""
    from clusterbook.server.app import create_app

    settings = Settings()
    app = create_app(settings.open_database(), settings)
    # Beside a save, a boot fetch waits this long each time that it takes the interpreter's lock back.
    sys.setswitchinterval(0.0005)
    # Otherwise each large input makes the collector run hundreds of times, and walk every imported module.
    gc.freeze()
    gc.set_threshold(20_000)
    return app


def _check(listener: Listener) -> None:
    """Fails on what would stop uvicorn, before the first token is made and shown."""
    if listener.tls_key and not listener.tls_cert:
        raise ClusterbookError("--tls-key needs --tls-cert too.")
    try:
        if listener.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(listener.tls_cert, listener.tls_key)
    except OSError as error:
        raise ClusterbookError(f"Cannot use {listener.tls_cert} and its key for TLS: {error}") from None
    try:
        family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
        socket.create_server((listener.host, listener.port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise ClusterbookError(
            f"Cannot listen on {listener.url}: {reason}. Choose another --host or --port."
        ) from None


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_OPEN_FILES)
    with suppress(ValueError, OSError):  # macOS has a ceiling below the hard limit that it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
