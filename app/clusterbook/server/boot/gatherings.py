"""An attempt that all have joined: its cluster with every address known, and who is to dial whom."""

from clusterbook.api_types.launches import Peer
from clusterbook.errors import Conflict
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.tables.roll_calls import Member
from clusterbook.wire.task_encoder import TaskEncoder


class Gathering:
    def __init__(self, stored: TaskEncoder, attempt: Progress, members: list[Member]) -> None:
        self.attempt_id = attempt.random_id
        self.is_filled = stored.roster.has_open_addresses
        self._processes = {member.task: member.process for member in members}
        addresses = {member.task: member.address for member in members if member.address}
        seats = [seat for seat in stored.roster.seats(attempt.size) if seat.is_awaited]
        if self.is_filled and any(seat.name not in addresses for seat in seats):
            raise Conflict("This launch ended long ago, and its addresses are no longer kept.")
        self.encoder = stored.filled(addresses, attempt.size) if self.is_filled else stored

        proving = {member.task for member in members if member.proves}
        self._ring = [seat for seat in seats if seat.name in proving]
        self._places_in_ring = {seat.name: place for place, seat in enumerate(self._ring)}
        self._addresses = addresses
        self.memory = self.encoder.memory + 600 * len(members)

    def has(self, member: Member) -> bool:
        return self._processes.get(member.task) == member.process

    def to_dial(self, task: str) -> list[Peer]:
        """The next in rank order, and the one across the ring, which is most likely on another machine."""
        if task not in self._places_in_ring:
            return []
        place, count = self._places_in_ring[task], len(self._ring)
        steps = {1, max(1, (count + 1) // 2)}
        seats = (self._ring[(place + step) % count] for step in sorted(steps))
        return [
            Peer(
                job=seat.job, index=seat.task_index, replica=seat.replica, address=self._addresses[seat.name]
            )
            for seat in seats
        ]
