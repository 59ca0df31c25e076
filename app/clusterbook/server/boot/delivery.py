"""Answers a GET of a record or of a task: the token, the pin, the bytes, the ETag and the wait."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import anyio
from fastapi import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.server import headers
from clusterbook.server.access import identify
from clusterbook.server.background import repeating
from clusterbook.server.boot.caches import Caches, Snapshot
from clusterbook.server.boot.payloads import BootPayload, Payload, record_payload
from clusterbook.server.boot.recorder import Recorder
from clusterbook.server.boot.waiters import Waiters
from clusterbook.store import launches, records
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.launches import Target
from clusterbook.store.names import Key
from clusterbook.store.tables.records import Version
from clusterbook.wire import formats
from clusterbook.wire.task_encoder import Selector

_MEDIA_TYPES = {form: media_type.encode() for form, media_type in formats.MEDIA_TYPES.items()}
_JOINED_UP_TO = 16 * 1024

HeaderList = list[tuple[bytes, bytes]]


@dataclass(slots=True)
class Wanted:
    key: Key
    ref: str
    launch: str | None
    wait: float
    task: Selector | None = None
    task_form: TaskForm = "protobuf"
    record_form: RecordForm | None = None  # None is the version's JSON, around the definition.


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


class _Resolved:
    """A Target with what every answer from it has in common."""

    def __init__(self, target: Target) -> None:
        self.version, self.pin = target.version, target.pin
        self.sha256 = target.version.sha256
        self.stamp = target.version.stamp
        self.headers = [
            (b"cache-control", b"no-cache"),
            (b"vary", b"Accept, Accept-Encoding"),
            (b"clusterbook-version", b"%d" % target.version.number),
            (b"clusterbook-definition-sha256", self.sha256.encode()),
        ]
        if target.ref_version:
            self.headers.append((b"clusterbook-ref-version", b"%d" % target.ref_version))

    def unchanged(self, tag: bytes) -> Reply:
        return Reply(304, [*self.headers, (b"etag", tag)])

    def reply(
        self, tag: bytes, form: TaskForm, sha256: str, gzipped: bool, shared: bytes, own: bytes = b""
    ) -> Reply:
        raw = [
            *self.headers,
            (b"etag", tag),
            (b"content-type", _MEDIA_TYPES[form]),
            (b"content-length", b"%d" % (len(shared) + len(own))),
            (b"clusterbook-sha256", sha256.encode()),
        ]
        if gzipped:
            raw.append((b"content-encoding", b"gzip"))
        return Reply(200, raw, shared, own)


class Delivery:
    def __init__(self, database: Database) -> None:
        self.caches = Caches(database)
        self.waiters = Waiters(self.caches)
        self.recorder = Recorder(database)
        # Other forms are written anew for each task, which must not crowd out the binary fetch's look-ups.
        self._rewriting = anyio.CapacityLimiter(2)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with repeating("writing the boards", self.recorder.write, pause=1):
            yield
        await self.recorder.flush()
        await self.caches.close()

    async def answer(self, wanted: Wanted, request: Request) -> Reply:
        snapshot = await self.caches.snapshot()
        reply = await self._answer(wanted, snapshot, request)
        if reply.status_code != 304 or not wanted.wait:
            return reply
        deadline = time.monotonic() + wanted.wait
        gone = asyncio.ensure_future(_disconnection(request.receive))
        try:
            while reply.status_code == 304 and not self.waiters.is_closing:
                await self.waiters.wait(snapshot, wanted.key, deadline - time.monotonic(), gone)
                if gone.done() or time.monotonic() >= deadline:
                    break
                snapshot = await self.caches.snapshot()
                reply = await self._answer(wanted, snapshot, request)
        finally:
            gone.cancel()
        return reply

    async def _answer(self, wanted: Wanted, snapshot: Snapshot, request: Request) -> Reply:
        key = wanted.key
        caller = await identify(request, snapshot)
        sent = headers.by_name(request.scope)
        caller.require("reader", key)
        memo_key = (key.kind, key.name, wanted.ref, wanted.launch, wanted.task is None)
        found = snapshot.values.get(memo_key) or await snapshot.load(
            memo_key, partial(self._resolve, caller, wanted)
        )
        takes_gzip = headers.takes_gzip(sent.get(b"accept-encoding", b""))
        if wanted.task is None:
            payload = await self._record_payload(caller, wanted, found.version)
            gzipped = takes_gzip and bool(payload.gzipped)
            tag = headers.etag(found.stamp, wanted.record_form or "", gzipped)
            if headers.client_has(sent.get(b"if-none-match"), tag):
                return found.unchanged(tag)
            body = payload.gzipped if gzipped else payload.body
            return found.reply(tag, wanted.record_form or "json", payload.sha256, gzipped, body)

        boot = self.caches.content.values.get(found.sha256) or await self._boot_payload(
            caller, key, found.version
        )
        encoder = boot.encoder
        slot = encoder.slot(wanted.task)
        if found.pin:
            self.recorder.note(found.pin, slot.rank, caller.address)
        tail = encoder.tail(slot)
        variant = f"{slot.rank}.{wanted.task.replica}"
        gzipped, form = takes_gzip and boot.is_worth_compressing, wanted.task_form
        tag = headers.etag(found.stamp, variant if form == "protobuf" else f"{variant}.{form}", gzipped)
        if headers.client_has(sent.get(b"if-none-match"), tag):
            return found.unchanged(tag)
        if form == "protobuf":
            shared, own = boot.gzip_parts(slot, tail) if gzipped else (encoder.cluster, tail)
            return found.reply(tag, form, encoder.sha256(tail), gzipped, shared, own)
        payload = await anyio.to_thread.run_sync(
            lambda: Payload(formats.rewrite("ServerDef", encoder.cluster + tail, form), gzipped),
            limiter=self._rewriting,
        )
        return found.reply(tag, form, payload.sha256, gzipped, payload.gzipped or payload.body)

    async def _resolve(self, caller: Caller, wanted: Wanted) -> _Resolved:
        database, key, task = self.caches.database, wanted.key, wanted.task
        target = await asyncio.to_thread(
            launches.resolve, database, caller, key, wanted.ref, wanted.launch, bool(task)
        )
        if wanted.launch is not None and target.pin is None:
            if task:  # A fetch that fails must pin nothing.
                (await self._boot_payload(caller, key, target.version)).encoder.slot(task)
            number = target.version.number
            target = await asyncio.to_thread(
                launches.pin, database, caller, key, wanted.ref, wanted.launch, number
            )
        return _Resolved(target)

    async def _boot_payload(self, caller: Caller, key: Key, version: Version) -> BootPayload:
        def make() -> BootPayload:
            return BootPayload(records.body(self.caches.database, caller, key, version))

        return await self.caches.content.load(version.sha256, partial(asyncio.to_thread, make))

    async def _record_payload(self, caller: Caller, wanted: Wanted, version: Version) -> Payload:
        def make() -> Payload:
            body = records.body(self.caches.database, caller, wanted.key, version)
            return record_payload(wanted.key.kind, version, body, wanted.record_form)

        memo_key = (wanted.key, version.number, version.sha256, version.created_at, wanted.record_form)
        return await self.caches.content.load(memo_key, partial(asyncio.to_thread, make))


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
