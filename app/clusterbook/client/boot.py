"""The boot fetch: a task's verified ServerDef, from a replica, or in an outage from a copy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypedDict, TypeVar, Unpack

import httpx

from clusterbook.client import http, retry
from clusterbook.client.copies import Copies, Fetched
from clusterbook.client.launcher.identity import Identity, identify
from clusterbook.client.notices import notice
from clusterbook.client.refusals import Refusals
from clusterbook.client.replica import Replica
from clusterbook.client.settings import Connection, connection
from clusterbook.client.task import Task, only_task
from clusterbook.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized, Unavailable
from clusterbook.text import quote

DEFAULT_TIMEOUT = 60.0

Answer = TypeVar("Answer")


class FetchArguments(TypedDict, total=False):
    job: str | None
    index: int | None
    ref: str | int | None
    launch: str | None
    replica: int | None
    timeout: float
    url: str | None
    token: str | None


def fetch(
    name: str,
    job: str | None = None,
    index: int | None = None,
    *,
    ref: str | int | None = None,
    launch: str | None = None,
    replica: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    url: str | None = None,
    token: str | None = None,
) -> Task:
    """One task's ServerDef. What is left out comes from CLUSTERBOOK_* variables, then from the scheduler.

    An `index` with no `job` is a flat rank. `ref` is a version number, a label, or by default "latest".
    """
    who = identify(name, job, index, replica, launch, ref)
    task = Boot(name, who, connection(url, token), timeout).fetch()
    if who.advice and not who.launch and who.version is None:
        notice(who.advice)
    return task


@dataclass(frozen=True)
class Boot:
    """What to fetch, and from where."""

    name: str
    who: Identity
    service: Connection
    timeout: float = DEFAULT_TIMEOUT
    whole_cluster: bool = False  # For a driver that is not one of the tasks.

    def __post_init__(self) -> None:
        if not self.timeout >= 0:
            raise Invalid(f"The timeout is {self.timeout}. Give it in seconds, 0 or more.")

    @classmethod
    def of(cls, name: str, size: int | None = None, **given: Unpack[FetchArguments]) -> "Boot":
        if unknown := given.keys() - FetchArguments.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        task = given.get("job"), given.get("index"), given.get("replica")
        who = identify(name, *task, given.get("launch"), given.get("ref"), size)
        service = connection(given.get("url"), given.get("token"))
        return cls(name, who, service, given.get("timeout", DEFAULT_TIMEOUT))

    @property
    def copies(self) -> Copies:
        return Copies(self.service.urls, self.name, self.who)

    @property
    def refusals(self) -> Refusals:
        return Refusals(self.service, self.name, self.who)

    def fetch(self) -> Task:
        with http.session(self.service) as client:
            answer = self.ask(client, self._fetch_from)
        return answer if isinstance(answer, Task) else self.keep(*answer)

    def ask(self, client: httpx.Client, question: Callable[[Replica], Answer]) -> Answer | Task:
        """The first answer that a replica gives, or in an outage the task as its copy has it."""

        def ask_at(url: str, seconds: float) -> Answer | Task:
            replica = Replica(client, url, self.name, seconds)
            with self._remembering_refusals(replica):
                return question(replica)

        copy = self.copies.find()
        refusal = copy and self.refusals.find(is_pinned=self.copies.pin() is not None)
        fallback = partial(self._from_copy, copy) if copy and not refusal else None
        try:
            return retry.first_answer(self.service.urls, ask_at, self.timeout, fallback)
        except Unavailable as outage:
            if refusal:
                raise Unavailable(
                    f"{outage} The local copy is not used, since the server last refused: {refusal}"
                ) from None
            raise

    def keep(self, url: str, fetched: Fetched) -> Task:
        self.copies.keep(url, fetched)
        self.refusals.forget()
        return Task(self.name, fetched.version, fetched.body, self.who.launch)

    def only_task(self, replica: Replica) -> tuple[str, int]:
        """For a process with no index. It asks without the launch id, since a refusal must pin nothing."""
        pinned = self.who.launch and replica.pinned_version(self.who.launch)
        fetched, _ = replica.fetch(ref=pinned or self.who.ref)
        return only_task(self.name, fetched.body, self.who.job, self.who.advice)

    def say_that_ref_has_moved(self, pinned: int, moved_to: object) -> None:
        notice(
            f"The launch {quote(self.who.launch)} is pinned to version {pinned} of {quote(self.name)}, but "
            f"{quote(self.who.ref)} is now version {moved_to}. If this is a new run, give it a new launch id."
        )

    def _fetch_from(self, replica: Replica) -> tuple[str, Fetched]:
        who = self.who
        get = partial(replica.fetch, ref=who.ref, launch=who.launch)
        if self.whole_cluster:
            fetched, headers = get()
        elif who.index is None:
            fetched, headers = get("tasks", *self.only_task(replica), replica=who.replica)
        elif who.job is None:
            fetched, headers = get("ranks", who.index, size=who.size, replica=who.replica)
        else:
            fetched, headers = get("tasks", who.job, who.index, replica=who.replica)
        if moved_to := headers.get("clusterbook-ref-version"):
            self.say_that_ref_has_moved(fetched.version, moved_to)
        return replica.url, fetched

    @contextmanager
    def _remembering_refusals(self, replica: Replica) -> Iterator[None]:
        try:
            yield
        except (Unauthorized, Forbidden, Conflict, NotFound) as refusal:
            self.refusals.remember(refusal)
            # The status does not say whether the whole cluster or launch is gone, so that is asked.
            with suppress(Unavailable):
                if isinstance(refusal, NotFound) and not replica.has_cluster():
                    self.refusals.remember(refusal, "cluster")
                if isinstance(refusal, NotFound | Conflict) and self._has_lost_its_pin(replica):
                    self.refusals.remember(refusal, "launch")
            raise

    def _has_lost_its_pin(self, replica: Replica) -> bool:
        pin = self.copies.pin()
        return bool(pin and self.who.launch and replica.pinned_version(self.who.launch) != pin[0])

    def _from_copy(self, copy: Fetched, outage: Unavailable) -> Task | None:
        from clusterbook.wire.roster import Selector
        from clusterbook.wire.task_encoder import TaskEncoder, stored_bytes

        who, body = self.who, stored_bytes(copy.body, copy.definition_sha256)
        if body is None or Task(self.name, copy.version, body).has_open_addresses:
            return None
        if who.version not in (None, copy.version):
            raise Conflict(
                f"The launch {quote(who.launch)} is pinned to version {copy.version}, not {who.version}. "
                "Use a new launch id."
            )
        if not self.whole_cluster:
            job, index = who.job, who.index
            if index is None:
                job, index = only_task(self.name, body, job, who.advice)
            body = TaskEncoder(body).server_def(Selector(job, index, who.replica, None if job else who.size))
        notice(f"{outage} Using the local copy of {quote(self.name)}, version {copy.version}.")
        return Task(self.name, copy.version, body, who.launch, from_copy=True)
