"""Lets requests that arrive together share one trip to the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from clusterbook.errors import ClusterbookError
from clusterbook.server.boot import crowds

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 2000

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A lone request goes at once. In a crowd, a `pause` after each batch lets the next one fill."""

    def __init__(
        self, work: Callable[[list[Item]], Awaitable[Sequence[Result]]], pause: Callable[[], float]
    ) -> None:
        self._work, self._pause = work, pause
        self._queue: list[tuple[Item, asyncio.Future[Result]]] = []
        self._runner: asyncio.Task[None] | None = None

    @property
    def is_idle(self) -> bool:
        return self._runner is None or self._runner.done()

    def submit(self, item: Item) -> "asyncio.Future[Result]":
        """The work on it begins after this call, so it sees whatever was committed before."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, answer))
        if self.is_idle:
            self._runner = asyncio.create_task(self._run())
        return answer

    async def _run(self) -> None:
        while self._queue:
            batch, self._queue = self._queue[:_MOST_AT_ONCE], self._queue[_MOST_AT_ONCE:]
            try:
                results = await self._work([item for item, _ in batch])
            except Exception as error:
                # Those behind would only wait as long again for the same fault.
                failed, self._queue = batch + self._queue, []
                _fail_all([answer for _, answer in failed], error)
                return
            crowds.deliver(zip([answer for _, answer in batch], results, strict=True))
            if (len(batch) > 1 or self._queue) and len(self._queue) < _MOST_AT_ONCE:
                await asyncio.sleep(self._pause())


def _fail_all(answers: "list[asyncio.Future[Result]]", error: Exception) -> None:
    """Each gets an error of its own, since a shared one would collect all their tracebacks."""
    if not isinstance(error, ClusterbookError):
        log.error("Unexpected error in a roll call", exc_info=error)
        error = ClusterbookError("Something went wrong in the server, and its log has the cause.")
    for answer in answers:
        if not answer.done():
            answer.set_exception(type(error)(str(error)))
