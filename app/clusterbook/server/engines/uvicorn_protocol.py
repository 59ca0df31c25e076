"""What uvicorn's connections lack and granian's have: limits on a request's head, and `Upgrade` ignored.

httptools does all the parsing. The methods here are its callbacks and asyncio's.
"""

import asyncio
import socket
from collections.abc import Callable

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from clusterbook.server.limits import CLIENT_MAY_STALL, HEAD_TOO_LARGE, MAX_HEAD_BYTES


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # Received since the parser last gave a whole head or some body.
    _unanswered = 0
    _head_without_upgrade = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _Parser(self, self._start_over)
        self._idle_since = self.loop.time()
        self._timer = self.loop.call_later(CLIENT_MAY_STALL, self._close_if_stalled)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(HEAD_TOO_LARGE)

    def pause_writing(self) -> None:
        """Has the kernel drop a client that stops reading its answer."""
        super().pause_writing()
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only.
            connection = self.transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, CLIENT_MAY_STALL * 1000)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            version = self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
            lines += [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
            self._head_without_upgrade = b"\r\n".join(lines) + b"\r\n\r\n"
            return
        self._unanswered += 1
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._head_without_upgrade:
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self._idle_since = self.loop.time()
        super().on_response_complete()

    def _start_over(self, after_head: bytes) -> None:
        """httptools skips the body of a request that offers an upgrade, as Java and curl do for HTTP/2.

        So a new parser is given the same request without the offer.
        """
        head, self._head_without_upgrade = self._head_without_upgrade, b""
        if head:
            self.parser = _Parser(self, self._start_over)
            self.parser.feed_data(head + after_head)

    def _close_if_stalled(self) -> None:
        """The next head must be whole in time. While a request is being answered, the Gate keeps watch."""
        idle_for = 0 if self._unanswered else self.loop.time() - self._idle_since
        if idle_for >= CLIENT_MAY_STALL:
            self.transport.close()
        else:
            self._timer = self.loop.call_later(CLIENT_MAY_STALL - idle_for, self._close_if_stalled)


class _Parser(HttpRequestParser):
    """Hands on the bytes that follow a head with `Upgrade`, which uvicorn would drop."""

    def __init__(self, protocol: Protocol, on_upgrade: Callable[[bytes], None]) -> None:
        super().__init__(protocol)
        self._on_upgrade = on_upgrade
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets on its own parser.

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        try:
            super().feed_data(data)
        except HttpParserUpgrade as upgrade:
            [end_of_head] = upgrade.args
            self._on_upgrade(data[end_of_head:])
