"""Notes boot fetches in memory and writes them to the boards once a second, so that no fetch waits for it."""

import asyncio
import time
from collections import defaultdict

from clusterbook.store.database import Database
from clusterbook.store.launching import fetches
from clusterbook.store.launching.launches import Pin
from clusterbook.wire.roster import Seat

_PRUNE_EVERY = 3600


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: fetches.Fetches = defaultdict(dict)
        self._flushing = asyncio.Lock()
        self._next_prune = 0.0

    def note(self, pin: Pin, seat: Seat, address: str) -> None:
        self._pending[pin][seat.rank, seat.replica] = (time.time_ns() // 1_000_000, address)

    async def flush(self) -> None:
        async with self._flushing:
            batch, self._pending = self._pending, defaultdict(dict)
            try:
                if batch:
                    await asyncio.to_thread(fetches.record, self._database, batch)
            except Exception:  # They are kept for the next time, whatever went wrong.
                for pin, older in batch.items():
                    self._pending[pin] = older | self._pending[pin]
                raise

    async def write(self) -> None:
        await asyncio.shield(self.flush())
        if time.monotonic() >= self._next_prune:
            await asyncio.to_thread(fetches.prune, self._database)
            self._next_prune = time.monotonic() + _PRUNE_EVERY
