"""What granian lacks and uvicorn has: bounds on what a client that is slow to read can hold."""

import socket
import sys
import threading
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clusterbook.server.engines import drop_clients_that_stop_reading
from clusterbook.server.limits import MIB

# Granian takes about seven before it makes the sender wait, so a body under 1 MiB gains nothing from pieces.
_PIECE = MIB // 8


def in_pieces(app: ASGIApp) -> ASGIApp:
    """Granian copies all that it is given. Given pieces, it holds only a few of them for each client."""

    # These two are not coroutines, which would cost every boot fetch more.
    def application(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        def send_any(message: Message) -> Awaitable[None]:
            return _send_pieces(send, message) if len(message.get("body", b"")) > MIB else send(message)

        return app(scope, receive, send_any)

    return application


async def _send_pieces(send: Send, message: Message) -> None:
    body = message["body"]
    for start in range(0, len(body), _PIECE):
        await send({**message, "body": body[start : start + _PIECE], "more_body": True})
    await send({**message, "body": b""})


def drop_those_that_stop() -> None:
    """Granian does not show its socket, and opens it only once the application has started."""
    if sys.platform == "linux":
        threading.Thread(target=_wait_for_the_socket, daemon=True).start()


def _wait_for_the_socket() -> None:
    while not any(_set_up_if_listening(int(file.name)) for file in Path("/proc/self/fd").iterdir()):
        time.sleep(0.01)


def _set_up_if_listening(descriptor: int) -> bool:
    with suppress(OSError):  # It is not a socket.
        # Borrowed and not duplicated: closing a duplicate of SQLite's file would give up its locks.
        borrowed = socket.socket(fileno=descriptor)
        try:
            if borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                drop_clients_that_stop_reading(borrowed)
                return True
        finally:
            borrowed.detach()
    return False
