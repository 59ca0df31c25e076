"""The boot fetch: a task's verified ServerDef, from a replica, or in an outage from a copy."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypedDict, Unpack

import httpx

from clusterbook.client import copies, http, retry
from clusterbook.client.copies import Fetched
from clusterbook.client.identity import Identity, identify
from clusterbook.client.notices import notice
from clusterbook.client.settings import connection
from clusterbook.client.task import Task
from clusterbook.errors import Conflict, Invalid, NotFound, Unavailable
from clusterbook.text import did_you_mean, listing, plural, quote

DEFAULT_TIMEOUT = 60.0

_Answer = tuple[str | None, Fetched]  # With the replica that gave it, or None for a copy.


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
    return Boot.of(
        name,
        job=job,
        index=index,
        ref=ref,
        launch=launch,
        replica=replica,
        timeout=timeout,
        url=url,
        token=token,
    ).fetch()


@dataclass(frozen=True)
class Boot:
    """What to fetch, and from where."""

    name: str
    who: Identity
    arguments: FetchArguments = field(repr=False)  # It may hold the token.
    whole_cluster: bool = False  # For a driver that is not one of the tasks.

    @classmethod
    def of(cls, name: str, **given: Unpack[FetchArguments]) -> "Boot":
        if unknown := given.keys() - FetchArguments.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        who = identify(
            name,
            given.get("job"),
            given.get("index"),
            given.get("replica"),
            given.get("launch"),
            given.get("ref"),
        )
        return cls(name, who, given)

    def fetch_to_start(self) -> Task:
        """As `fetch`, but only if every other task is sure to get the same version."""
        task = self.fetch()
        processes = task.size + task.extra_replicas
        if task.launch is None and self.who.version is None and processes > 1:
            raise Invalid(
                f"The {processes:,} tasks of {quote(self.name)} must start from one version, and "
                f"{quote(self.who.ref)} can move between their starts. Give them all the same launch id "
                '(--launch run-42, launch="run-42" or CLUSTERBOOK_LAUNCH), or the same version number '
                f"(--ref {task.version} or ref={task.version})."
            )
        return task

    def fetch(self) -> Task:
        timeout = self.arguments.get("timeout", DEFAULT_TIMEOUT)
        if not timeout >= 0:
            raise Invalid(f"The timeout is {timeout}. Give it in seconds, 0 or more.")
        service = connection(self.arguments.get("url"), self.arguments.get("token"))
        copy = copies.find(service.urls, self.name, self.who.launch, self.who.version)
        with http.session(service) as client:
            fallback = partial(self._from_copy, copy) if copy else None
            url, fetched = retry.first_answer(service.urls, partial(self._ask, client), timeout, fallback)
        if url:
            copies.keep(url, self.name, self.who.launch, fetched)
        return Task(self.name, fetched.version, fetched.body, self.who.launch, from_copy=url is None)

    def _ask(self, client: httpx.Client, url: str, seconds: float) -> _Answer:
        def get(*route: object, **params: object) -> httpx.Response:
            return http.send(client, "GET", url, http.path("clusters", self.name, *route), params, seconds)

        who = self.who
        params: dict[str, object] = {"ref": who.ref, "launch": who.launch, "as": "protobuf"}
        if self.whole_cluster:
            response = get(**params)
        elif who.index is None:
            # Look before fetching with the launch id, since a fetch that fails must pin nothing.
            ref = _pinned_version(get, url, who.launch) or who.ref
            job, index = self._only_task(_verified(url, get(**{"ref": ref, "as": "protobuf"})).body)
            response = get("tasks", job, index, replica=who.replica, **params)
        elif who.job is None:
            response = get("ranks", who.index, size=who.size, replica=who.replica, **params)
        else:
            response = get("tasks", who.job, who.index, replica=who.replica, **params)
        fetched = _verified(url, response)
        if moved_to := response.headers.get("clusterbook-ref-version"):
            notice(
                f"The launch {quote(who.launch)} is pinned to version {fetched.version} of "
                f"{quote(self.name)}, but {quote(who.ref)} is now version {moved_to}. "
                "If this is a new run, give it a new launch id."
            )
        return url, fetched

    def _from_copy(self, copy: Fetched, outage: Unavailable) -> _Answer | None:
        from clusterbook.wire.task_encoder import Selector, TaskEncoder, stored_bytes

        who, body = self.who, stored_bytes(copy.body, copy.definition_sha256)
        if body is None:
            return None
        if who.version not in (None, copy.version):
            raise Conflict(
                f"The launch {quote(who.launch)} is pinned to version {copy.version}, not {who.version}. "
                "Use a new launch id."
            )
        if not self.whole_cluster:
            job, index = self._only_task(body) if who.index is None else (who.job, who.index)
            body = TaskEncoder(body).server_def(Selector(job, index, who.replica, who.size))
        notice(f"{outage} Using the local copy of {quote(self.name)}, version {copy.version}.")
        return None, copy._replace(body=body)

    def _only_task(self, definition: bytes) -> tuple[str, int]:
        from clusterbook.wire.schema import parse
        from clusterbook.wire.topology import topology

        jobs, wanted = topology(parse("ServerDef", definition)), self.who.job
        if wanted and wanted not in jobs:
            hint = did_you_mean(wanted, jobs)
            raise NotFound(f"There is no job {quote(wanted)}.{hint} The jobs are {listing(jobs)}.")
        fitting = [(job, index) for job, tasks in jobs.items() if wanted in (None, job) for index in tasks]
        if len(fitting) == 1:
            return fitting[0]
        count = plural(len(fitting), "task")
        if wanted:
            raise Invalid(
                f"Job {quote(wanted)} has {count}. "
                "Say which this is, with --index, index= or CLUSTERBOOK_INDEX."
            )
        raise Invalid(
            f"{quote(self.name)} has {count}. Say which this is, with --job and --index, job= and index=, or "
            f"CLUSTERBOOK_JOB and CLUSTERBOOK_INDEX. The jobs are {listing(jobs)}."
        )


def _pinned_version(get: Callable[..., httpx.Response], url: str, launch: str | None) -> int | None:
    try:
        return int(get("launches", launch).json()["version"]) if launch else None
    except NotFound:
        return None
    except (ValueError, KeyError, TypeError):
        raise _not_clusterbook(url) from None


def _verified(url: str, response: httpx.Response) -> Fetched:
    version = response.headers.get("clusterbook-version", "")
    definition_sha256 = response.headers.get("clusterbook-definition-sha256", "")
    if not re.fullmatch("[0-9]{1,18} [0-9a-f]{64}", f"{version} {definition_sha256}"):
        raise _not_clusterbook(url)
    if hashlib.sha256(response.content).hexdigest() != response.headers.get("clusterbook-sha256"):
        raise Unavailable(f"The answer from {url} does not match its digest.")
    return Fetched(int(version), definition_sha256, response.content)


def _not_clusterbook(url: str) -> Unavailable:
    return Unavailable(f"{url} did not answer as a Clusterbook server does, with a version and a digest.")
