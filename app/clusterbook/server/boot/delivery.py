"""Answers a GET of a record or of a task: the token, the pin, the bytes, the ETag and the wait."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from fastapi import Request

from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.errors import Conflict, Unavailable
from clusterbook.server import headers
from clusterbook.server.access import identify, token_of, use_again
from clusterbook.server.background import repeating
from clusterbook.server.boot.caches import Caches, Memo, Snapshot
from clusterbook.server.boot.contents import Contents, Opening
from clusterbook.server.boot.gatherings import Gathering
from clusterbook.server.boot.payloads import TaskPayload
from clusterbook.server.boot.recorder import Recorder
from clusterbook.server.boot.replies import Reply, Resolved
from clusterbook.server.boot.rooms import Rooms
from clusterbook.server.boot.targets import Asked, Targets
from clusterbook.server.boot.waiters import Hold, Waiters
from clusterbook.store.callers.credentials import Credential
from clusterbook.store.database import Database
from clusterbook.store.launching.roll_call import failures
from clusterbook.store.names import Key
from clusterbook.wire.roster import Seat, Selector
from clusterbook.wire.task_encoder import TaskEncoder

# What the tasks that send one token and one query are answered from, until the audit log grows.
_Source: TypeAlias = tuple[Credential, Opening, TaskPayload]
# Seconds: enough for tasks that start together, and too few to hold much that the bounded caches dropped.
_SOURCE_KEPT_FOR = 1


@dataclass(slots=True)
class Wanted:
    key: Key
    ref: str
    launch: str | None
    wait: float
    task: Selector | None = None
    task_form: TaskForm = "protobuf"
    record_form: RecordForm | None = None  # None is the version's JSON, around the definition.

    @property
    def needs_addresses(self) -> bool:
        """Whether it is for a program to use. Other answers show open addresses as they are stored."""
        return self.task is not None or (self.launch is not None and self.record_form is not None)

    def check(self, encoder: TaskEncoder) -> None:
        if self.needs_addresses:
            encoder.require_fixed_addresses()
        if self.task:
            encoder.roster.seat(self.task)


class Delivery:
    def __init__(self, database: Database) -> None:
        self.caches = Caches(database)
        self.contents = Contents(database)
        self.targets = Targets(database, self.contents)
        self.waiters = Waiters(self.caches)
        self.rooms = Rooms(database, self.waiters)
        self.recorder = Recorder(database)
        self._sources: Memo[Hashable, _Source] = Memo({})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with (
            repeating("watching for changes", self.waiters.watch, pause=0),
            repeating("writing the boards", self.recorder.write, pause=1),
            repeating("following the roll calls", self.rooms.follow, pause=0.15),
            repeating("looking for lost tasks", self.rooms.listener.mark_lost, pause=5),
            repeating("auditing failed launches", self._audit_failures, pause=1),
        ):
            yield
        with suppress(Unavailable):
            await self.recorder.flush()
        await self.caches.close()

    async def answer(self, wanted: Wanted, request: Request) -> Reply:
        snapshot = await self.caches.snapshot()
        reply = await self._answer(wanted, snapshot, request)
        if reply.status_code == 304:
            hold = Hold(self.waiters, request.receive, wanted.wait)
            while reply.status_code == 304 and await hold.for_change(snapshot, wanted.key):
                snapshot = await self.caches.snapshot()
                reply = await self._answer(wanted, snapshot, request)
        return reply

    async def _answer(self, wanted: Wanted, snapshot: Snapshot, request: Request) -> Reply:
        scope = request.scope
        sent = headers.by_name(scope)
        if wanted.task is None:
            return await self._record(wanted, await self._open(wanted, snapshot, request), sent)
        asking = (
            sent.get(b"authorization"),
            wanted.key.name,
            wanted.ref,
            wanted.launch,
            wanted.task_form,
            snapshot,
        )
        credential, opening, payload = self._sources.peek(asking) or await self._sources.get(
            asking, partial(self._load_source, asking, wanted, snapshot, request)
        )
        use_again(scope, credential)
        gathering = None
        if payload.encoder.roster.has_open_addresses:
            gathering = await self._gathering(opening, payload.encoder)
            payload = await self.contents.task_payload(opening, wanted.task_form, gathering)
        seat = payload.encoder.roster.seat(wanted.task)
        if opening.resolved.pin:
            self.recorder.note(opening.resolved.pin, seat, headers.client_address(scope))
        return task_reply(opening.resolved, payload, seat, gathering, sent)

    async def _load_source(
        self, asking: Hashable, wanted: Wanted, snapshot: Snapshot, request: Request
    ) -> _Source:
        opening = await self._open(wanted, snapshot, request)
        payload = await self.contents.task_payload(opening, wanted.task_form)
        credential = await token_of(request.scope, snapshot)
        asyncio.get_running_loop().call_later(_SOURCE_KEPT_FOR, self._sources.values.pop, asking, None)
        return credential, opening, payload

    async def _open(self, wanted: Wanted, snapshot: Snapshot, request: Request) -> Opening:
        caller = await identify(request, snapshot)
        asked = Asked(wanted.key, wanted.ref, wanted.launch, wanted.task is not None)
        return await self.targets.open(snapshot, caller, asked, wanted.check)

    async def _record(self, wanted: Wanted, opening: Opening, sent: dict[bytes, bytes]) -> Reply:
        form, resolved = wanted.record_form, opening.resolved
        gathering = None
        if wanted.needs_addresses:
            gathering = await self._gathering(opening, await self.contents.encoder(opening))
        if gathering and form:
            payload = await self.contents.filled_record_payload(gathering, form)
            variant = f"{form}.{gathering.attempt_id}"
        else:
            payload, variant = await self.contents.record_payload(opening, form), form or ""
        gzipped = payload.is_worth_compressing and headers.takes_gzip(sent.get(b"accept-encoding", b""))
        tag = headers.etag(resolved.stamp, variant, gzipped)
        if headers.client_has(sent.get(b"if-none-match"), tag):
            return resolved.unchanged(tag)
        return resolved.reply(tag, form or "json", payload.body(gzipped))

    async def _gathering(self, opening: Opening, encoder: TaskEncoder) -> Gathering | None:
        """The attempt whose addresses take the place of the open ones. None if there are no open ones."""
        pin = opening.resolved.pin
        if pin is None or not encoder.roster.has_open_addresses:
            encoder.require_fixed_addresses()
            return None
        attempt = await self.rooms.newest(pin)
        if attempt and attempt.refusal:
            raise Conflict(attempt.refusal)
        if attempt is None or attempt.stage == "joining":
            raise Conflict(
                f'This cluster has open addresses, and not every task of the launch "{pin.launch}" has '
                "joined its roll call yet. Start the tasks with `clusterbook run`, which joins and waits."
            )
        return await self.contents.gathering(opening, attempt)

    async def _audit_failures(self) -> None:
        await asyncio.to_thread(failures.write_all_due, self.caches.database)


def task_reply(
    resolved: Resolved,
    payload: TaskPayload,
    seat: Seat,
    gathering: Gathering | None,
    sent: dict[bytes, bytes],
) -> Reply:
    variant = f"{seat.rank}.{seat.replica}"
    if payload.form != "protobuf":
        variant += f".{payload.form}"
    if gathering and gathering.is_filled:
        variant += f".{gathering.attempt_id}"
    gzipped = payload.is_worth_compressing and headers.takes_gzip(sent.get(b"accept-encoding", b""))
    tag = headers.etag(resolved.stamp, variant, gzipped)
    if headers.client_has(sent.get(b"if-none-match"), tag):
        return resolved.unchanged(tag)
    return resolved.reply(tag, payload.form, payload.body(seat, gzipped))
