"""Finds the hosts whose device filters change because tasks were renumbered.

A filter belongs to a job and an index, and may name another task in the same way. It does not follow a host.
"""

import re
from typing import TypeAlias

from clusterbook.wire.addresses import is_open
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import Topology, topology

_Filters: TypeAlias = dict[tuple[str, int], list[str]]  # By job and index.
_NAMES_A_TASK = re.compile("/job:([^/]+)(?:/replica:[^/]+)?/task:([0-9]{1,10})")


def drifted(before: Message, after: Message) -> list[str]:
    """The addresses whose filters change, through a filter that stayed as it was while tasks moved."""
    old_filters, new_filters = _by_task(before), _by_task(after)
    kept = {task: names for task, names in new_filters.items() if old_filters.get(task) == names}
    if not kept:
        return []
    old_jobs, new_jobs = topology(before), topology(after)
    in_both = set(_fixed_addresses(old_jobs)) & set(_fixed_addresses(new_jobs))

    def differing(old: _Filters, new: _Filters) -> set[str]:
        had, has = _by_address(old, old_jobs, in_both), _by_address(new, new_jobs, in_both)
        return {address for address in in_both if had.get(address) != has.get(address)}

    changed = differing(kept, kept) & differing(old_filters, new_filters)
    return [address for address in _fixed_addresses(new_jobs) if address in changed]


def _by_task(server_def: Message) -> _Filters:
    return {
        (job.name, index): list(task.device_filters)
        for job in server_def.cluster_device_filters.jobs
        for index, task in job.tasks.items()
    }


def _fixed_addresses(jobs: Topology) -> list[str]:
    return [address for tasks in jobs.values() for address in tasks.values() if not is_open(address)]


def _by_address(filters: _Filters, jobs: Topology, in_both: set[str]) -> dict[str | None, list[str]]:
    """Each host's filters under that numbering, with an address in place of each task that they name."""

    def address_of(named: re.Match[str]) -> str:
        address = jobs.get(named[1], {}).get(int(named[2]), "")
        return address if address in in_both else ""  # A spare stands for the host that it replaces.

    return {
        jobs.get(job, {}).get(index): [_NAMES_A_TASK.sub(address_of, name) for name in names]
        for (job, index), names in filters.items()
    }
