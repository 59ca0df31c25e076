"""The server's side of an HTTP connection: uvicorn's, with a limit added and a short cut in front."""

import asyncio
import re
from functools import lru_cache
from typing import Any

from starlette.types import Message
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

MAX_HEAD_BYTES = 256 * 1024

_BOOT_REQUEST = re.compile(
    rb"GET (/api/v1/clusters/[\w.-]++/(?:tasks/\w++|ranks)/[0-9]++)(?:\?([\w=&.%@:+,~-]*+))? HTTP/1\.1\r\n"
    rb"(.{1,8192})\r\n\r\n",
    re.DOTALL,
)
_HEADER = re.compile(rb"([\w-]++):[ \t]*+([ -~]*+)")
_NEED_FULL_HTTP = {b"content-length", b"transfer-encoding", b"expect", b"upgrade", b"if-none-match"}


class BoundedProtocol(HttpToolsProtocol):
    """Without a limit, anyone could fill memory with one endless header."""

    _unparsed = 0  # Bytes since the parser last gave a whole head or some body.

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are larger than the limit of 256 KiB.")

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)


class BootFirstProtocol(asyncio.Protocol):
    """Gives a connection's first request straight to the application, if it is a plain boot fetch.

    A booting task sends one such request and hangs up, and uvicorn's set-up for a connection costs more
    than the answer. Anything else, and whatever follows on the connection, is handed to uvicorn unread.
    """

    _transport: asyncio.Transport
    _answering: "asyncio.Task[None] | None" = None
    _idle: asyncio.TimerHandle | None = None
    _unread = _head = b""
    _closes = False

    def __init__(self, **arguments: Any) -> None:
        self._arguments = arguments
        self._config, self._server = arguments["config"], arguments["server_state"]

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._server.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        if self._idle:
            self._idle.cancel()

    def shutdown(self) -> None:
        """Called by uvicorn as it stops."""
        self._closes = True
        if not self._answering:
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        if self._answering:
            self._unread += data
            self._transport.pause_reading()
            return
        request = None if self._idle else _BOOT_REQUEST.fullmatch(data)
        headers = request and _plain_headers(request[3])
        if not request or not headers:
            self._hand_over(data)
            return
        self._closes = (b"connection", b"close") in headers
        root = self._config.root_path
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": "GET",
            "scheme": "https" if self._config.ssl else "http",
            "client": (self._transport.get_extra_info("peername") or ("", 0))[:2],
            "root_path": root,
            "path": root + request[1].decode(),
            "query_string": request[2] or b"",
            "headers": list(headers),
        }
        self._answering = asyncio.create_task(self._answer(scope))

    async def _answer(self, scope: dict[str, Any]) -> None:
        try:
            await self._config.loaded_app(scope, _no_body, self._send)
        except BaseException:
            self._transport.abort()
            raise
        self._answering = None
        if self._closes or self._transport.is_closing():
            self._transport.close()
        elif self._unread:
            self._hand_over(self._unread)
        else:
            self._idle = asyncio.get_running_loop().call_later(
                self._config.timeout_keep_alive, self._transport.close
            )

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            lines = map(b": ".join, self._server.default_headers + message["headers"])
            self._head = STATUS_LINE[message["status"]] + b"\r\n".join(lines)
            self._head += b"\r\nconnection: close\r\n\r\n" if self._closes else b"\r\n\r\n"
        elif not self._transport.is_closing():
            self._transport.writelines((self._head, message.get("body", b"")))
            self._head = b""

    def _hand_over(self, data: bytes) -> None:
        self.connection_lost(None)
        protocol = BoundedProtocol(**self._arguments)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        self._transport.resume_reading()
        protocol.data_received(data)


@lru_cache(maxsize=64)
def _plain_headers(block: bytes) -> tuple[tuple[bytes, bytes], ...]:
    """Nothing, unless each line is a simple header, and the request has no body and will not wait."""
    lines = [_HEADER.fullmatch(line) for line in block.split(b"\r\n")]
    headers = tuple((line[1].lower(), line[2].rstrip()) for line in lines if line)
    is_plain = len(headers) == len(lines) and all(
        name not in _NEED_FULL_HTTP and (name != b"connection" or value in (b"close", b"keep-alive"))
        for name, value in headers
    )
    return headers if is_plain else ()


async def _no_body() -> Message:
    return {"type": "http.request", "body": b""}
