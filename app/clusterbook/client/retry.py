"""Asks each replica in turn, round after round, until one answers or the time is up."""

import random
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypeVar

from clusterbook.client.notices import notice
from clusterbook.errors import Unavailable

Answer = TypeVar("Answer")

_PATIENCE, _PATIENCE_WITH_FALLBACK, _LEAST_PATIENCE = 10.0, 2.0, 1.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_QUIET_FOR = 2.0


def first_answer(
    urls: list[str],
    ask: Callable[[str, float], Answer],
    timeout: float,
    fallback: Callable[[Unavailable], Answer | None] | None,
) -> Answer:
    """`ask` gets a replica and the seconds that it may take. Only Unavailable is tried again.

    `fallback` is tried after each failed round. One round is always made, even with no time.
    """
    started = time.monotonic()
    deadline = started + timeout
    patience, pause, is_announced = _PATIENCE_WITH_FALLBACK if fallback else _PATIENCE, _FIRST_PAUSE, False
    while True:
        # A replica that hangs must leave time for the others.
        share = max(min(patience, (deadline - time.monotonic()) / len(urls)), _LEAST_PATIENCE / len(urls))
        faults = []
        for url in urls:
            try:
                return _within(share, url, ask)
            except Unavailable as error:
                faults.append(str(error).rstrip(".") + ".")
        outage = Unavailable(" ".join(faults))
        if fallback and (answer := fallback(outage)) is not None:
            return answer
        left = deadline - time.monotonic()
        if left <= 0:
            raise Unavailable(f"Gave up after {timeout:g} s. {outage}")
        if not is_announced and time.monotonic() - started >= _QUIET_FOR:
            is_announced = True
            notice(f"{outage} Trying for another {left:.0f} s.")
        # The jitter keeps a thousand tasks from coming back at the same instant.
        time.sleep(min(random.uniform(pause / 2, pause), left))
        patience, pause = min(patience * 2, timeout), min(pause * 2, _LONGEST_PAUSE)


def _within(seconds: float, url: str, ask: Callable[[str, float], Answer]) -> Answer:
    """On a thread, since a socket's timeout bounds neither a name lookup nor an answer that trickles."""
    outcome: SimpleQueue[Answer | Exception] = SimpleQueue()

    def attempt() -> None:
        try:
            outcome.put(ask(url, seconds))
        except Exception as error:
            outcome.put(error)

    Thread(target=attempt, daemon=True).start()
    try:
        answer = outcome.get(timeout=seconds)
    except Empty:
        raise Unavailable(f"{url} did not answer within {seconds:.2g} s.") from None
    if isinstance(answer, Exception):
        raise answer
    return answer
