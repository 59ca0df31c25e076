"""This process's view of the roll calls that it is serving, which follows the database."""

import asyncio
import time

import anyio

from clusterbook.api_types.launches import Standing
from clusterbook.errors import ClusterbookError, Unavailable
from clusterbook.server.boot.batcher import Batcher
from clusterbook.server.boot.listener import Listener
from clusterbook.server.boot.waiters import Waiters
from clusterbook.store.database import Database
from clusterbook.store.launching.launches import Pin
from clusterbook.store.launching.roll_call import batches, progress
from clusterbook.store.launching.roll_call.joining import Arrival
from clusterbook.store.launching.roll_call.ledger import Plan
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.launching.roll_call.reporting import Statement

_SHORTEST_WRITE_PAUSE, _LONGEST_WRITE_PAUSE = 0.03, 0.25
_READ_PAUSE = 0.005
_WRITES_AT_ONCE = 8
_KEPT_IDLE_FOR = 5
_NAMES_GIVEN = 10
# Listing who is awaited reads every member, so a large launch's list is reused for a while.
_REUSE_SECONDS_A_THOUSAND = 0.2


class Room:
    """One launch."""

    def __init__(self, rooms: "Rooms", plan: Plan) -> None:
        self.plan = plan
        self.newest: Progress | None = None
        self.used_at = time.monotonic()
        self.writer = Batcher(self._write, self._write_pause)
        self._rooms = rooms
        self._lister = Batcher(self._list_awaited, lambda: _READ_PAUSE)
        self._standing: Standing | None = None
        self._standing_expires = 0.0

    async def apply(self, request: Arrival | Statement) -> Progress:
        """The member's attempt, once the request is durable."""
        outcome = await self.writer.submit(request)
        if isinstance(outcome, ClusterbookError):
            raise outcome
        return outcome

    def see(self, newest: Progress | None) -> None:
        before, self.newest = self.newest, newest
        if _milestone(before) != _milestone(newest):
            self._rooms.waiters.wake([self.plan.pin])

    async def standing(self, attempt: Progress) -> Standing:
        if attempt.stage == "started":
            return Standing(attempt=attempt.number, stage="started", waiting_count=0, waiting_for=[])
        known = self._standing
        is_same_stage = known and (known["attempt"], known["stage"]) == (attempt.number, attempt.stage)
        if known and is_same_stage and time.monotonic() < self._standing_expires:
            return known
        return await self._lister.submit(attempt)

    async def _list_awaited(self, attempts: list[Progress]) -> list[Standing]:
        attempt, roster = max(attempts, key=_order), self.plan.roster
        tasks = await asyncio.to_thread(
            progress.waited_for, self._rooms.database, self.plan.pin, roster, attempt
        )
        self._standing = Standing(
            attempt=attempt.number,
            stage=attempt.stage,
            waiting_count=len(tasks),
            waiting_for=tasks[:_NAMES_GIVEN],
        )
        thousands = roster.seat_count(attempt.size) // 1000
        self._standing_expires = time.monotonic() + thousands * _REUSE_SECONDS_A_THOUSAND
        return [self._standing] * len(attempts)

    def _write_pause(self) -> float:
        """A millisecond for each member that is held here. The more there are, the less a pause matters."""
        held = self._rooms.waiters.count_on(self.plan.pin)
        return min(_SHORTEST_WRITE_PAUSE + held / 1000, _LONGEST_WRITE_PAUSE)

    async def _write(self, requests: list[Arrival | Statement]) -> list[Progress | ClusterbookError]:
        rooms = self._rooms
        try:
            applied = await anyio.to_thread.run_sync(
                batches.apply, rooms.database, self.plan, requests, limiter=rooms.writing
            )
        except Unavailable:
            rooms.listener.note_deafness()
            raise
        self.used_at = time.monotonic()  # The write may have waited for longer than an idle room is kept.
        self.see(applied.newest)
        return applied.outcomes


class Rooms:
    def __init__(self, database: Database, waiters: Waiters) -> None:
        self.database, self.waiters = database, waiters
        # Writes may wait for a lock. In threads of their own, they cannot hold up boot fetches.
        self.writing = anyio.CapacityLimiter(_WRITES_AT_ONCE)
        self.listener = Listener(database)
        self._rooms: dict[Pin, Room] = {}
        self._reader = Batcher(self._read, lambda: _READ_PAUSE)

    def of(self, plan: Plan) -> Room:
        room = self._rooms.get(plan.pin)
        if room is None:
            room = self._rooms[plan.pin] = Room(self, plan)
        room.used_at = time.monotonic()
        return room

    async def newest(self, pin: Pin) -> Progress | None:
        """The launch's newest attempt, as of some moment after this call began."""
        return await self._reader.submit(pin)

    async def follow(self) -> None:
        """Learns what other processes have done in the launches that requests are waiting on here."""
        awaited = [room for pin, room in self._rooms.items() if self.waiters.count_on(pin)]
        for room in awaited:
            room.used_at = time.monotonic()
        for pin, room in list(self._rooms.items()):
            if room.used_at < time.monotonic() - _KEPT_IDLE_FOR and room.writer.is_idle:
                del self._rooms[pin]
        if awaited:
            for room, newest in zip(
                awaited, await self._read([room.plan.pin for room in awaited]), strict=True
            ):
                if newest and (room.newest is None or _order(newest) > _order(room.newest)):
                    room.see(newest)

    async def _read(self, pins: list[Pin]) -> list[Progress | None]:
        found = await asyncio.to_thread(progress.of_launches, self.database, set(pins))
        return [found.get(pin) for pin in pins]


def _order(attempt: Progress) -> tuple[int, int]:
    return attempt.number, attempt.revision


def _milestone(attempt: Progress | None) -> tuple[int, str, str | None] | None:
    """What a waiting member cares about."""
    return attempt and (attempt.number, attempt.stage, attempt.refusal)
