"""How much the request bodies of one process may hold together."""

import asyncio
import gc
from typing import Protocol

from clusterbook.server.limits import MIB

_COLLECT_AFTER = 32 * MIB


class Holder(Protocol):
    def turn_away(self) -> None: ...


class Allowance:
    """For one kind of caller: the bytes that no route has taken yet, and the large bodies in memory."""

    def __init__(self, most_bytes: int, large_at_once: int) -> None:
        self._turns = asyncio.Semaphore(large_at_once)
        self._bytes_since_collection = 0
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

    async def take_turn(self) -> None:
        await self._turns.acquire()

    def end_turn(self, size: int) -> None:
        # An error's traceback keeps its request in a cycle, and the collector counts objects, not bytes.
        self._bytes_since_collection += size
        if self._bytes_since_collection > _COLLECT_AFTER:
            self._bytes_since_collection = 0
            asyncio.get_running_loop().call_soon(gc.collect)
        self._turns.release()


class Allowances:
    """Callers with no token have a small one of their own, so they cannot crowd anyone else out."""

    def __init__(self) -> None:
        self.known = Allowance(1024 * MIB, large_at_once=8)
        self.unknown = Allowance(256 * MIB, large_at_once=1)
