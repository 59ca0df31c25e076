"""Holds `wait=` requests. One watcher a process looks for changes, and wakes those that they concern."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress

from starlette.types import Receive

from clusterbook.errors import Unavailable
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
        self.caches = caches
        self._waiting: dict[Hashable, set[Hold]] = defaultdict(set)
        self._count = 0
        self._seen_head = caches.current.head
        self._look_now = asyncio.Event()

    def add(self, hold: "Hold", topics: Iterable[Hashable]) -> None:
        """For a request that was answered from the current snapshot."""
        if self._count >= MAX_WAITERS:
            raise Unavailable(
                f"{MAX_WAITERS:,} requests are already waiting, which is the limit. Try again shortly."
            )
        if not self._count:
            self._seen_head = self.caches.current.head
            self._look_now.set()
        for topic in topics:
            self._waiting[topic].add(hold)
        self._count += 1
        metrics.waiters.inc()

    def remove(self, hold: "Hold", topics: Iterable[Hashable]) -> None:
        for topic in topics:
            self._waiting[topic].remove(hold)
            if not self._waiting[topic]:
                del self._waiting[topic]
        self._count -= 1
        metrics.waiters.dec()

    def count_on(self, topic: Hashable) -> int:
        return len(self._waiting.get(topic, ()))

    def wake(self, topics: Iterable[Hashable]) -> None:
        crowds.in_turns(Hold.wake, [hold for topic in topics for hold in self._waiting.get(topic, ())])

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
        head = (await self.caches.snapshot()).head
        if head != self._seen_head:
            changed = await asyncio.to_thread(audit.changed_since, self.caches.database, self._seen_head[0])
            # A database that was restored from a backup has another head, but no new entries.
            concerns_all = not changed or any(kind in _ACCESS_KINDS for kind, _ in changed)
            self.wake(self._waiting if concerns_all else changed)
            self._seen_head = head


class Hold:
    """One request's wait, which ends when its time is up, its client has gone, or the server is stopping."""

    def __init__(self, waiters: Waiters, receive: Receive, seconds: float) -> None:
        self._waiters, self._receive = waiters, receive
        self._deadline = asyncio.get_running_loop().time() + seconds
        self._is_over = seconds <= 0
        self._timeout: asyncio.Timeout | None = None  # Only while it waits.

    async def for_change(self, seen: Snapshot, key: Key, *other_topics: Hashable) -> bool:
        """True if there may be a new answer since `seen`, and False if the wait is over."""
        waiters, topics = self._waiters, ((key.kind, key.name), *other_topics)
        if not self._is_over and not waiters.is_closing and seen is waiters.caches.current:
            waiters.add(self, topics)
            self._is_over = True  # Unless it is woken.
            try:
                async with asyncio.timeout_at(self._deadline) as self._timeout:
                    while (await self._receive())["type"] != "http.disconnect":
                        pass
                self._is_over = True
            except TimeoutError:
                pass
            finally:
                self._timeout = None
                waiters.remove(self, topics)
        return not self._is_over and not waiters.is_closing

    def wake(self) -> None:
        """Cuts the wait short through its timeout, which spares each request a second task."""
        if self._timeout and not self._timeout.expired():
            self._is_over = False
            self._timeout.reschedule(0)
