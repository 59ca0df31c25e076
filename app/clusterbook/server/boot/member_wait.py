"""Holds a member's request until its roll call has moved on."""

from dataclasses import dataclass

from fastapi import Request

from clusterbook.api_types.launches import Stage
from clusterbook.errors import Conflict
from clusterbook.server.access import identify
from clusterbook.server.boot.caches import Snapshot
from clusterbook.server.boot.delivery import Delivery
from clusterbook.server.boot.rooms import Room
from clusterbook.server.boot.waiters import Hold
from clusterbook.store.launching.roll_call.joining import Arrival
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.launching.roll_call.reporting import Statement
from clusterbook.store.names import Key


@dataclass(slots=True)
class MemberWait:
    delivery: Delivery
    room: Room
    request: Request
    admitted_by: Snapshot
    key: Key

    async def for_stage(
        self, sent: Arrival | Statement, attempt: Progress, stages: tuple[Stage, ...], seconds: float
    ) -> Progress:
        """The member's attempt once it is at one of those stages, or as it stands when the wait ends."""
        if attempt.stage in stages:
            return attempt
        hold = Hold(self.delivery.waiters, self.request.receive, seconds)
        while True:
            newest = self.room.newest
            if newest and newest.number > attempt.number:
                return await self.room.apply(sent)  # It is refused, with the cause of its own attempt.
            if newest and newest.number == attempt.number and newest.revision > attempt.revision:
                attempt = newest
            if attempt.refusal:
                raise Conflict(attempt.refusal)
            if attempt.stage in stages or not await self._for_change(hold):
                return attempt

    async def for_next_attempt(self, seconds: float) -> None:
        """While the newest is one whose roll call has failed."""
        hold = Hold(self.delivery.waiters, self.request.receive, seconds)
        while self.room.newest and self.room.newest.refusal and await self._for_change(hold):
            pass

    async def _for_change(self, hold: Hold) -> bool:
        pin, caches = self.room.plan.pin, self.delivery.caches
        goes_on = await hold.for_change(self.admitted_by, self.key, pin)
        if goes_on and caches.current is not self.admitted_by:
            # The token may have been revoked, or the launch deleted.
            self.admitted_by = snapshot = caches.current
            caller = await identify(self.request, snapshot)
            await self.delivery.targets.open_pinned(snapshot, caller, self.key, pin.launch)
        return goes_on
