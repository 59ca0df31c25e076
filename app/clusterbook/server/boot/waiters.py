"""Holds `wait=` requests. One watcher a process looks for changes, and wakes those that they concern."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from types import TracebackType

from starlette.types import Receive

from clusterbook.errors import ClusterbookError, Unavailable
from clusterbook.server import metrics
from clusterbook.server.boot import crowds
from clusterbook.server.boot.caches import Caches, Snapshot
from clusterbook.store.audit_log import audit
from clusterbook.store.names import Key

MAX_WAITERS = 20_000
# Reading the head needs no connection that stays open, so an outage cannot make it miss a change.
_LOOK_EVERY = 0.1
_PAUSE_AFTER_ERROR = 0.5
# A change to one of these may be to any waiter's own access.
_ACCESS_KINDS = ("tokens", "people")


class Waiters:
    """Each waits on topics: a record's kind and name, and for a roll call also its launch."""

    def __init__(self, caches: Caches) -> None:
        self.is_closing = False
        self._caches = caches
        self._waiting: dict[Hashable, set[asyncio.Future[None]]] = defaultdict(set)
        self._count = 0
        self._seen_head = caches.current.head
        self._look_now = asyncio.Event()

    async def wait(self, seen: Snapshot, topics: Collection[Hashable], woken: "asyncio.Future[None]") -> None:
        """Returns when a topic may have changed since `seen`, or someone else completes `woken`."""
        if seen is not self._caches.current:
            return
        if self._count >= MAX_WAITERS:
            raise Unavailable(
                f"{MAX_WAITERS:,} requests are already waiting, which is the limit. Try again shortly."
            )
        if not self._count:
            self._seen_head = seen.head
            self._look_now.set()
        for topic in topics:
            self._waiting[topic].add(woken)
        self._count += 1
        metrics.waiters.inc()
        try:
            await woken
        finally:
            self._count -= 1
            metrics.waiters.dec()
            for topic in topics:
                self._waiting[topic].remove(woken)
                if not self._waiting[topic]:
                    del self._waiting[topic]

    def count_on(self, topic: Hashable) -> int:
        return len(self._waiting.get(topic, ()))

    def wake(self, topics: Iterable[Hashable]) -> None:
        crowds.release([woken for topic in topics for woken in self._waiting.get(topic, ())])

    def look_now(self) -> None:
        self._look_now.set()

    def release_all(self) -> None:
        self.is_closing = True
        self.wake(self._waiting)

    async def watch(self) -> None:
        """One round of the watcher, which sleeps while nobody waits."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._look_now.wait(), _LOOK_EVERY if self._count else None)
        self._look_now.clear()
        try:
            if self._count:
                await self._wake_for_changes()
        except Exception:
            await asyncio.sleep(_PAUSE_AFTER_ERROR)
            raise

    async def _wake_for_changes(self) -> None:
        head = (await self._caches.snapshot()).head
        if head != self._seen_head:
            changed = await asyncio.to_thread(audit.changed_since, self._caches.database, self._seen_head[0])
            # A database that was restored from a backup has another head, but no new entries.
            concerns_all = not changed or any(kind in _ACCESS_KINDS for kind, _ in changed)
            self.wake(self._waiting if concerns_all else changed)
            self._seen_head = head


class Hold:
    """One request's wait, which ends when its time is up, its client has gone, or the server is stopping."""

    def __init__(self, waiters: Waiters, receive: Receive, seconds: float) -> None:
        self._waiters, self._receive = waiters, receive
        self._deadline = time.monotonic() + seconds
        self._is_over = seconds <= 0
        self._woken: asyncio.Future[None] | None = None
        self._enders: tuple[asyncio.TimerHandle, asyncio.Task[None]] | None = None

    def __enter__(self) -> "Hold":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for ender in self._enders or ():
            ender.cancel()
        self._enders = None  # They refer back to this, and such a cycle would keep the request in memory.

    async def for_change(self, seen: Snapshot, key: Key, *other_topics: Hashable) -> bool:
        """True if there may be a new answer, and False if the wait is over."""
        if self._is_over or self._waiters.is_closing:
            return False
        loop = asyncio.get_running_loop()
        if self._enders is None:
            timer = loop.call_later(self._deadline - time.monotonic(), self._end)
            self._enders = timer, loop.create_task(self._end_on_disconnection())
        self._woken = loop.create_future()
        await self._waiters.wait(seen, ((key.kind, key.name), *other_topics), self._woken)
        return not (self._is_over or self._waiters.is_closing)

    async def _end_on_disconnection(self) -> None:
        with suppress(ClusterbookError):  # The gate refuses a body that is too large or too slow.
            while (await self._receive())["type"] != "http.disconnect":
                pass
        self._end()

    def _end(self) -> None:
        self._is_over = True
        if self._woken:
            _complete(self._woken)


def _complete(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
