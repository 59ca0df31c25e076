"""Asks each replica in turn, round after round, until one answers or the time is up."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from clusterbook.client.http import Outage
from clusterbook.client.notices import notice
from clusterbook.errors import Unavailable

Answer = TypeVar("Answer")

_PATIENCE, _PATIENCE_WITH_FALLBACK, _LEAST_PATIENCE = 10.0, 2.0, 1.0
_QUIET_FOR = 2.0
# The jitter keeps a thousand tasks from coming back at the same instant.
_backoff = wait_random_exponential(multiplier=0.25, min=0.1, max=5)


def first_answer(
    urls: list[str],
    ask: Callable[[str, float], Answer],
    timeout: float,
    fallback: Callable[[Unavailable], Answer | None] | None = None,
    *,
    held: float = 0,
    quiet: bool = False,
) -> Answer:
    """`ask` gets a replica and the seconds that it may take. Only Unavailable is tried again.

    `fallback` is tried after each failed round. One round is always made, even with no time.
    `held` is how long the request itself asks a server to wait.
    """
    rounds = _Rounds(urls, ask, timeout, fallback, held, is_announced=quiet)
    retrying = Retrying(
        retry=retry_if_exception_type(Unavailable),
        stop=lambda _: rounds.time_left() <= 0,
        wait=rounds.pause,
        before_sleep=rounds.announce,
        reraise=True,
    )
    try:
        return retrying(rounds.ask_each)
    except Unavailable as outage:
        raise Unavailable(f"Gave up after {round(timeout, 1):g} s. {outage}") from None


@dataclass
class _Rounds(Generic[Answer]):
    urls: list[str]
    ask: Callable[[str, float], Answer]
    timeout: float
    fallback: Callable[[Unavailable], Answer | None] | None
    held: float
    is_announced: bool
    started: float = field(default_factory=time.monotonic)
    faults: dict[str, str] = field(default_factory=dict)
    not_before: dict[str, float] = field(default_factory=dict)  # From each replica's Retry-After.

    def __post_init__(self) -> None:
        self.patience = _PATIENCE_WITH_FALLBACK if self.fallback else _PATIENCE

    def time_left(self) -> float:
        return self.started + self.timeout - time.monotonic()

    def ask_each(self) -> Answer:
        # A replica that hangs must leave time for the others.
        count = len(self.urls)
        share = max(min(self.patience, self.time_left() / count), _LEAST_PATIENCE / count)
        self.patience = min(self.patience * 2, 60)
        for url in self.urls:
            if self._rest_asked_by(url) > 0:
                continue
            try:
                return within(self.held + share, url, self.ask)
            except Unavailable as error:
                self.faults[url] = str(error).rstrip(".") + "."
                if isinstance(error, Outage):
                    self.not_before[url] = time.monotonic() + error.retry_after
        outage = Unavailable(" ".join(self.faults.values()))
        if self.fallback and (answer := self.fallback(outage)) is not None:
            return answer
        raise outage

    def pause(self, state: RetryCallState) -> float:
        rest = min(map(self._rest_asked_by, self.urls))
        return max(0, min(rest + _backoff(state), self.time_left()))

    def announce(self, state: RetryCallState) -> None:
        if not self.is_announced and time.monotonic() + state.upcoming_sleep - self.started >= _QUIET_FOR:
            self.is_announced = True
            notice(f"{' '.join(self.faults.values())} Trying for another {self.time_left():.0f} s.")

    def _rest_asked_by(self, url: str) -> float:
        return max(0, self.not_before.get(url, 0) - time.monotonic())


def within(seconds: float, url: str, ask: Callable[[str, float], Answer]) -> Answer:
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
