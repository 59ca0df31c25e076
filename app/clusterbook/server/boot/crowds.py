"""Lets a crowd of waiting requests go on, a few in each turn of the event loop.

Answers are written only between turns. If thousands were made in one turn, they would all be in memory
together, and no other request would get a word in.
"""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

_IN_A_TURN = 32

Result = TypeVar("Result")


def release(waiting: Iterable["asyncio.Future[None]"]) -> None:
    deliver((future, None) for future in waiting)


def deliver(results: Iterable[tuple["asyncio.Future[Result]", Result]]) -> None:
    """Skips a future that is done, as when its request was cancelled."""
    _deliver_some(iter(results))


def _deliver_some(results: Iterator[tuple["asyncio.Future[Result]", Result]]) -> None:
    some = list(islice(results, _IN_A_TURN))
    for future, result in some:
        if not future.done():
            future.set_result(result)
    if len(some) == _IN_A_TURN:
        asyncio.get_running_loop().call_soon(_deliver_some, results)
