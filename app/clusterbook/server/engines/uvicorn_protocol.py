"""What uvicorn's connections lack and granian's have: limits on a request's head, and `Upgrade` ignored.

httptools does all the parsing. The methods here are callbacks: its own, asyncio's and uvicorn's.
"""

import asyncio
import time

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from clusterbook.server.limits import CLIENT_MAY_STALL, HEAD_TOO_LARGE, MAX_HEAD_BYTES

# Connections that owe a request's head, and since when. While a request is answered, the Gate keeps watch.
_idle_since: dict[asyncio.BaseTransport, float] = {}


def keep_closing_stalled_connections() -> None:
    """One sweep a second costs less than a timer for each connection."""
    asyncio.get_running_loop().call_later(1, keep_closing_stalled_connections)
    too_old = time.monotonic() - CLIENT_MAY_STALL
    for transport, since in list(_idle_since.items()):
        if since < too_old:
            transport.close()


class Protocol(HttpToolsProtocol):
    # Past 30 other attributes, Python gives each instance a dictionary of its own, which is large and slow.
    __slots__ = ("_head_bytes", "_head_without_upgrade", "_unanswered")

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0  # Received since the parser last gave a whole head or some body.
        self._unanswered = 0
        self._head_without_upgrade = b""
        _idle_since[transport] = time.monotonic()

    def connection_lost(self, exc: Exception | None) -> None:
        _idle_since.pop(self.transport, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except HttpParserUpgrade as upgrade:
                [end_of_head] = upgrade.args
                data = self._start_over(data[end_of_head:])
            except HttpParserError:
                self.send_400_response("This is not a valid HTTP/1.1 request.")
                return
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(HEAD_TOO_LARGE)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            version = self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
            lines += [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
            self._head_without_upgrade = b"\r\n".join(lines) + b"\r\n\r\n"
            return
        self._unanswered += 1
        _idle_since.pop(self.transport, None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._head_without_upgrade:
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        if not self._unanswered and not self.transport.is_closing():
            _idle_since[self.transport] = time.monotonic()
        super().on_response_complete()

    def timeout_keep_alive_handler(self) -> None:
        """The sweep closes idle connections too."""

    def _start_over(self, after_head: bytes) -> bytes:
        """httptools skips the body of a request that offers an upgrade, as Java and curl do for HTTP/2.

        This returns the same request without the offer, for a new parser.
        """
        head, self._head_without_upgrade = self._head_without_upgrade, b""
        self.parser = HttpRequestParser(self)
        return head + after_head
