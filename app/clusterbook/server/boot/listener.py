"""Calls silent members lost, unless the silence may be the server's own fault."""

import asyncio
import time

from clusterbook.api_types.launches import BEAT_SECONDS
from clusterbook.errors import Unavailable
from clusterbook.store.database import Database
from clusterbook.store.launching.roll_call import silence


class Listener:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._hearing_since = self._last_round = time.monotonic()

    def note_deafness(self) -> None:
        """Beats could not be recorded just now, so every member gets its full time again."""
        self._hearing_since = time.monotonic()

    async def mark_lost(self) -> None:
        try:
            silent = await asyncio.to_thread(silence.launches_with_silence, self._database)
            if time.monotonic() - self._last_round > BEAT_SECONDS:  # This process or its database was frozen.
                self.note_deafness()
            if time.monotonic() - self._hearing_since > silence.LOST_AFTER:
                for pin in silent:
                    await asyncio.to_thread(silence.mark_lost, self._database, pin)
        except Unavailable:
            self.note_deafness()
            raise
        finally:
            self._last_round = time.monotonic()
