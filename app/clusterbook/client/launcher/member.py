"""A task that has joined a launch, and its reports to the server."""

import random
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any, TypeVar

import httpx

from clusterbook.api_types.launches import BEAT_SECONDS, MAX_NOTES, MAX_REASON, Standing
from clusterbook.api_types.launches import Event as ReportEvent
from clusterbook.client import retry
from clusterbook.client.boot import Boot
from clusterbook.client.replica import Replica
from clusterbook.errors import ClusterbookError, NotFound, Unauthorized
from clusterbook.text import printable

Answer = TypeVar("Answer")

# How long to try to send a beat or an exit. A task that is on its way out is held up no longer than this.
REPORT_SECONDS = 4


@dataclass
class Member:
    client: httpx.Client
    boot: Boot
    job: str
    index: int
    process: str = field(default_factory=secrets.token_urlsafe, repr=False)  # Only its holder may report.
    beat_seconds: float = BEAT_SECONDS

    def __post_init__(self) -> None:
        self._urls = self.boot.service.urls

    def ask(
        self, question: Callable[[Replica], Answer], timeout: float, held: float = 0, quiet: bool = False
    ) -> Answer:
        """Every request of a member is safe to send again, to any replica."""

        def ask_at(url: str, seconds: float) -> Answer:
            answer = question(Replica(self.client, url, self.boot.name, seconds))
            # A frozen replica then costs one wait, and not one for each request.
            self._urls = sorted(self._urls, key=lambda other: other != url)
            return answer

        return retry.first_answer(self._urls, ask_at, timeout, held=held, quiet=quiet)

    def report(
        self, event: ReportEvent, timeout: float, wait: int = 0, quiet: bool = False, **details: Any
    ) -> Standing:
        who = self.boot.who
        route = ("launches", who.launch, "tasks", self.job, self.index, "reports")
        body = {"process": self.process, "event": event, **details}
        if "reason" in body:
            body["reason"] = fitted(body["reason"])
        if "notes" in body:
            body["notes"] = [fitted(note) for note in body["notes"][:MAX_NOTES]]

        def send(replica: Replica) -> Standing:
            response = replica.send("POST", *route, body=body, replica=who.replica, wait=wait)
            standing: Standing = replica.json(response, "stage")
            return standing

        return self.ask(send, timeout, wait, quiet)

    def mention(self, event: ReportEvent, **details: Any) -> None:
        """A report that this task goes on without, if it is refused or cannot be sent."""
        with suppress(ClusterbookError):
            try:
                self.report(event, REPORT_SECONDS, quiet=True, **details)
            except Unauthorized as refusal:
                self.boot.refusals.remember(refusal)
            except NotFound as refusal:
                self.boot.refusals.remember(refusal, "launch")

    def beat(self) -> None:
        self.mention("beat")

    @contextmanager
    def beating(self) -> Iterator[None]:
        """On a thread of its own, so the server can neither stop nor slow the program."""
        has_ended = Event()

        def keep_beating() -> None:
            while not has_ended.wait(self.beat_seconds * random.SystemRandom().uniform(0.8, 1)):
                with suppress(Exception):  # Such as running out of file descriptors for a moment.
                    self.beat()

        Thread(target=keep_beating, name="clusterbook-beats", daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()


def fitted(text: str) -> str:
    return printable(text)[:MAX_REASON]
