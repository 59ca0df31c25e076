"""The server's side of an HTTP connection: uvicorn's, with a limit added."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 256 * 1024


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
