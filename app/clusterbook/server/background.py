"""Work that a server process repeats for as long as it lives."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from clusterbook.errors import Unavailable

log = logging.getLogger(__name__)


@asynccontextmanager
async def repeating(what: str, step: Callable[[], Awaitable[object]], pause: float) -> AsyncIterator[None]:
    """Runs `step` after each `pause` until the block ends. A step that fails is logged, and runs again."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(pause)
            try:
                await step()
            except Unavailable:
                pass  # The store has logged why the database is out of reach.
            except Exception:
                log.exception("Unexpected error while %s. It will be tried again.", what)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
