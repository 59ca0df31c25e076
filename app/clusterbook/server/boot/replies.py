"""The response that carries a version's content, and its headers."""

from typing import TypeAlias

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from clusterbook.api_types.forms import OutputForm
from clusterbook.server.boot.payloads import Body
from clusterbook.store.launching.launches import Target
from clusterbook.wire import formats

_MEDIA_TYPES = {form: media_type.encode() for form, media_type in formats.MEDIA_TYPES.items()}
# Copying this much costs less than a second write to the socket.
_JOINED_UP_TO = 64 * 1024

HeaderList: TypeAlias = list[tuple[bytes, bytes]]


class Reply(Response):
    """A body in parts, so that the large part that all tasks share is never copied."""

    def __init__(self, status: int, raw_headers: HeaderList, shared: bytes = b"", own: bytes = b"") -> None:
        self.status_code, self.raw_headers, self.background = status, raw_headers, None
        self.shared, self.own = shared, own

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        if len(self.shared) <= _JOINED_UP_TO:
            await send({"type": "http.response.body", "body": self.shared + self.own})
        else:
            await send({"type": "http.response.body", "body": self.shared, "more_body": True})
            await send({"type": "http.response.body", "body": self.own})


class Resolved:
    """A Target, with what every answer from it has in common."""

    def __init__(self, target: Target) -> None:
        self.target, self.pin = target, target.pin
        # Copied, because reading a model's attributes is slow.
        self.sha256, self.stamp = target.version.sha256, target.version.stamp
        self.strategy = target.version.strategy
        self.content_key = (self.sha256, target.rank_order)
        self._headers = [
            (b"cache-control", b"no-cache"),
            (b"vary", b"Accept, Accept-Encoding"),
            (b"clusterbook-version", b"%d" % target.version.number),
            (b"clusterbook-definition-sha256", self.sha256.encode()),
        ]
        if target.ref_version:
            self._headers.append((b"clusterbook-ref-version", b"%d" % target.ref_version))

    def unchanged(self, tag: bytes) -> Reply:
        return Reply(304, [*self._headers, (b"etag", tag)])

    def reply(self, tag: bytes, form: OutputForm, body: Body) -> Reply:
        raw = [
            *self._headers,
            (b"etag", tag),
            (b"content-type", _MEDIA_TYPES[form]),
            (b"content-length", b"%d" % (len(body.shared) + len(body.own))),
            (b"clusterbook-sha256", body.sha256.encode()),
        ]
        if body.is_gzipped:
            raw.append((b"content-encoding", b"gzip"))
        return Reply(200, raw, body.shared, body.own)
