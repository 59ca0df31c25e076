"""Lets a crowd of waiting requests go on, a few in each turn of the event loop.

Answers are written only between turns. If thousands were made in one turn, they would all be in memory
together, and no other request would get a word in.
"""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

_IN_A_TURN = 32

Item = TypeVar("Item")


def in_turns(let_go: Callable[[Item], object], crowd: Iterable[Item]) -> None:
    """Calls `let_go` on the first few now, and on the rest later."""
    rest = iter(crowd)
    some = list(islice(rest, _IN_A_TURN))
    for item in some:
        let_go(item)
    if len(some) == _IN_A_TURN:
        asyncio.get_running_loop().call_soon(in_turns, let_go, rest)


def deliver(results: Iterable[tuple["asyncio.Future[Item]", Item]]) -> None:
    in_turns(_set_result, results)


def _set_result(pair: tuple["asyncio.Future[Item]", Item]) -> None:
    future, result = pair
    if not future.done():  # Its request may have been cancelled.
        future.set_result(result)
