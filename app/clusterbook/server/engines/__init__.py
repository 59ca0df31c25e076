"""The HTTP servers that can run the application, and what both are told."""

import logging
import socket
from dataclasses import dataclass
from pathlib import Path

from clusterbook.server.limits import CLIENT_MAY_STALL

BACKLOG = 8192
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": logging.WARNING},
    "loggers": {"clusterbook": {"level": logging.INFO}},
}
# Seconds after which a frozen worker is replaced. Nothing else frees SQLite's write lock if it holds that.
WORKER_MAY_STALL = 10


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

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def prefix(self) -> str:
        """The root path as ASGI wants it: empty, or with a slash at the start and none at the end."""
        return f"/{self.root_path.strip('/')}".rstrip("/")


def drop_clients_that_stop_reading(listening: socket.socket) -> None:
    """The kernel does it, for each connection that this socket accepts from now on."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, CLIENT_MAY_STALL * 1000)
