"""Finds the version that a request is for, and pins its launch if it is the first."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import anyio

from clusterbook.api_types.common import LATEST
from clusterbook.server.boot.caches import Reference, Snapshot
from clusterbook.server.boot.contents import Contents, Opening
from clusterbook.server.boot.replies import Resolved
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.launching import launches
from clusterbook.store.names import Key
from clusterbook.wire.task_encoder import TaskEncoder

_PINS_AT_ONCE = 4


@dataclass(slots=True)
class Asked:
    key: Key
    ref: str
    launch: str | None
    to_boot: bool

    @property
    def reference(self) -> Reference:
        return self.key.kind, self.key.name, self.ref, self.launch, self.to_boot


class Targets:
    def __init__(self, database: Database, contents: Contents) -> None:
        self._database, self._contents = database, contents
        # Pinning may wait for a lock. In threads of its own, it cannot hold up launches that are pinned.
        self._pinning = anyio.CapacityLimiter(_PINS_AT_ONCE)

    async def open(
        self, snapshot: Snapshot, caller: Caller, asked: Asked, check: Callable[[TaskEncoder], object]
    ) -> Opening:
        """For a new launch, `check` first raises whatever would fail the request, so that pins nothing."""
        caller.require("reader", asked.key)
        resolved = await snapshot.targets.get(asked.reference, partial(self._pin, caller, asked, check))
        return Opening(caller, asked.key, resolved)

    async def open_without_pinning(self, snapshot: Snapshot, caller: Caller, asked: Asked) -> Opening:
        caller.require("reader", asked.key)
        resolved = snapshot.targets.peek(asked.reference) or await self._resolve(caller, asked)
        if resolved.pin:  # Pinning does not move the audit log's head, so its absence cannot be cached.
            snapshot.targets.values[asked.reference] = resolved
        return Opening(caller, asked.key, resolved)

    async def open_pinned(self, snapshot: Snapshot, caller: Caller, key: Key, launch: str) -> Opening:
        async def load() -> Resolved:
            return Resolved(await asyncio.to_thread(launches.pinned, self._database, caller, key, launch))

        caller.require("reader", key)
        return Opening(
            caller, key, await snapshot.targets.get(Asked(key, LATEST, launch, True).reference, load)
        )

    async def _resolve(self, caller: Caller, asked: Asked) -> Resolved:
        return Resolved(
            await asyncio.to_thread(
                launches.resolve, self._database, caller, asked.key, asked.ref, asked.launch, asked.to_boot
            )
        )

    async def _pin(self, caller: Caller, asked: Asked, check: Callable[[TaskEncoder], object]) -> Resolved:
        resolved = await self._resolve(caller, asked)
        if asked.launch is None or resolved.pin:
            return resolved
        encoder = await self._contents.encoder(Opening(caller, asked.key, resolved))
        check(encoder)
        number, seat_count = resolved.target.version.number, encoder.roster.seat_count()
        arguments = (self._database, caller, asked.key, asked.ref, asked.launch, number, seat_count)
        return Resolved(await anyio.to_thread.run_sync(launches.pin, *arguments, limiter=self._pinning))
