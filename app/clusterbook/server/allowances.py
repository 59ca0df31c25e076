"""How much the request bodies of one process may hold together."""

import asyncio
from typing import Protocol

from clusterbook.server.limits import MIB


class Holder(Protocol):
    def turn_away(self) -> None: ...


class Allowance:
    """For one kind of caller: the bytes that no route has taken yet, and the large bodies in memory."""

    def __init__(self, most_bytes: int, large_at_once: int) -> None:
        self.turns = asyncio.Semaphore(large_at_once)
        self._free = most_bytes
        self._held: dict[Holder, int] = {}  # The one that has been quiet the longest comes first.

    def add(self, holder: Holder, size: int) -> None:
        """Makes room by turning away the quietest, so that stalled clients cannot keep a live one out."""
        self._held[holder] = self._held.pop(holder, 0) + size
        self._free -= size
        while self._free < 0:
            quietest = next(iter(self._held))
            self.release(quietest)
            quietest.turn_away()

    def release(self, holder: Holder) -> None:
        self._free += self._held.pop(holder, 0)


class Allowances:
    """Callers with no token have a small one of their own, so they cannot crowd anyone else out."""

    def __init__(self) -> None:
        self.known = Allowance(1024 * MIB, large_at_once=8)
        self.unknown = Allowance(256 * MIB, large_at_once=1)
