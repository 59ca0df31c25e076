"""Holds `wait=` requests. One watcher a process looks for changes, and wakes those that they concern."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from clusterbook.errors import Unavailable
from clusterbook.server import metrics
from clusterbook.server.boot.caches import Caches, Snapshot
from clusterbook.store import audit
from clusterbook.store.names import Key

MAX_WAITERS = 20_000
# Reading the head needs no connection that stays open, so an outage cannot make it miss a change.
_LOOK_EVERY = 0.1


class Waiters:
    def __init__(self, caches: Caches) -> None:
        self.is_closing = False
        self._caches = caches
        self._waiting: dict[tuple[str, str], set[asyncio.Future[None]]] = defaultdict(set)
        self._count = 0
        self._look_now = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def wait(self, seen: Snapshot, key: Key, seconds: float, gone: "asyncio.Future[None]") -> None:
        """Returns when the record may have changed since `seen`, the time is up, or the client is `gone`."""
        if seen is not self._caches.current:
            return
        if self._count >= MAX_WAITERS:
            raise Unavailable(
                f"{MAX_WAITERS:,} requests are already waiting, which is the limit. Try again shortly."
            )
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        group = self._waiting[key.kind, key.name]
        group.add(woken)
        self._count += 1
        metrics.waiters.inc()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(seen))
        try:
            await asyncio.wait([woken, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._count -= 1
            metrics.waiters.dec()
            group.remove(woken)
            if not group:
                del self._waiting[key.kind, key.name]

    def look_now(self) -> None:
        self._look_now.set()

    def release_all(self) -> None:
        self.is_closing = True
        self._wake(set(self._waiting))

    async def _watch(self, seen: Snapshot) -> None:
        while self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look_now.wait(), _LOOK_EVERY)
            self._look_now.clear()
            try:
                snapshot = await self._caches.snapshot()
                if snapshot.head != seen.head:
                    changed = await asyncio.to_thread(
                        audit.changed_since, self._caches.database, seen.head[0]
                    )
                    # Any waiter's token may be the revoked one, and a restored database has no new entries.
                    concerns_all = not changed or any(kind == "tokens" for kind, _ in changed)
                    self._wake(set(self._waiting) if concerns_all else changed)
                    seen = snapshot
            except Unavailable:
                await asyncio.sleep(0.5)

    def _wake(self, records: set[tuple[str, str]]) -> None:
        for record in records & self._waiting.keys():
            for woken in self._waiting[record]:
                if not woken.done():
                    woken.set_result(None)
