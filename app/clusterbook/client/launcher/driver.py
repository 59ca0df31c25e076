"""The whole cluster, for a driver that stands beside it and is none of its tasks."""

from dataclasses import replace
from functools import partial

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    retry_if_result,
    stop_after_delay,
    wait_exponential,
)

from clusterbook.client import http
from clusterbook.client.boot import Boot
from clusterbook.client.launcher.start import fetch_to_start
from clusterbook.client.notices import notice
from clusterbook.client.replica import Replica
from clusterbook.client.task import Task
from clusterbook.errors import Conflict, Invalid
from clusterbook.text import quote

_PAUSES = wait_exponential(multiplier=0.25, max=2)


def whole_cluster(boot: Boot, wait: float) -> Task:
    boot = replace(boot, whole_cluster=True)
    who = boot.who
    if who.is_in_batch_script and (who.version is None or _is_open(boot)):
        boot = replace(boot, who=replace(who, launch=_launch_of_step(boot) or who.launch))
    try:
        task = fetch_to_start(boot)
    except Conflict as refusal:
        if not _is_open(boot):
            raise
        notice(f"{refusal} Trying for another {wait:.0f} s.")
        task = Retrying(
            retry=retry_if_exception_type(Conflict), stop=stop_after_delay(wait), wait=_PAUSES, reraise=True
        )(boot.fetch)
    if task.has_open_addresses:
        raise Invalid(f"{quote(boot.name)} has open addresses. Give the driver its tasks' launch id.")
    return task


def with_any_addresses(boot: Boot) -> Task:
    """For reading the options, which need not wait until a launch has filled in the addresses."""
    boot = replace(boot, whole_cluster=True)
    try:
        return boot.fetch()
    except Conflict:
        stored = _as_stored(boot)
        if stored.has_open_addresses:
            return stored
        raise


def _is_open(boot: Boot) -> bool:
    return _as_stored(boot).has_open_addresses


def _as_stored(boot: Boot) -> Task:
    """The launch's version, or the ref's if nothing is pinned yet."""
    who = boot.who
    with http.session(boot.service) as client:
        pinned = boot.ask(client, lambda replica: who.launch and replica.pinned_version(who.launch))
    if isinstance(pinned, Task):
        return pinned
    return replace(boot, who=replace(who, launch=None, ref=str(pinned or who.ref))).fetch()


def _launch_of_step(boot: Boot) -> str | None:
    """A Slurm step has a launch id of its own, and may start a little after the batch script's driver."""

    def newest(replica: Replica) -> str | None:
        for launch in replica.json(replica.send("GET", "launches", limit=200), "items")["items"]:
            is_of_this_job = boot.who.launch in (launch["id"], launch["id"].rpartition(".")[0])
            if is_of_this_job and launch["state"] not in ("succeeded", "failed"):
                return str(launch["id"])
        return None

    def give_up(_: RetryCallState) -> None:
        notice(f"No step of this Slurm job has launched {quote(boot.name)} within {boot.timeout:g} s.")

    retrying = Retrying(
        retry=retry_if_result(lambda found: found is None),
        stop=stop_after_delay(boot.timeout),
        wait=_PAUSES,
        retry_error_callback=give_up,
    )
    with http.session(boot.service) as client:
        found = retrying(partial(boot.ask, client, newest))
    return found.launch if isinstance(found, Task) else found
