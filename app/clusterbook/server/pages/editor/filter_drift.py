"""Finds the hosts whose device filters change because tasks were renumbered.

A filter belongs to a job and an index, and may name another task in the same way. It does not follow a host.
"""

import re

from clusterbook.wire.addresses import is_open
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import Topology, topology

_NAMES_A_TASK = re.compile("/job:([^/]+)(?:/replica:[^/]+)?/task:([0-9]{1,10})")


def drifted(before: Message, after: Message) -> list[str]:
    """The addresses, in both versions, that the new numbering gives other filters than they had."""
    if not after.cluster_device_filters.jobs:
        return []
    old_jobs, new_jobs = topology(before), topology(after)
    in_both = set(_fixed_addresses(old_jobs)) & set(_fixed_addresses(new_jobs))
    had, has = _by_address(before, old_jobs, in_both), _by_address(after, new_jobs, in_both)
    if_not_renumbered = _by_address(after, old_jobs, in_both)
    return [
        address
        for address in _fixed_addresses(new_jobs)
        if address in in_both and has.get(address) not in (had.get(address), if_not_renumbered.get(address))
    ]


def _fixed_addresses(jobs: Topology) -> list[str]:
    return [address for tasks in jobs.values() for address in tasks.values() if not is_open(address)]


def _by_address(server_def: Message, jobs: Topology, in_both: set[str]) -> dict[str | None, list[str]]:
    """Each host's filters under that numbering, with an address in place of each task that they name."""

    def address_of(named: re.Match[str]) -> str:
        address = jobs.get(named[1], {}).get(int(named[2]), "")
        return address if address in in_both else ""  # A spare stands for the host that it replaces.

    return {
        jobs.get(job.name, {}).get(index): [
            _NAMES_A_TASK.sub(address_of, name) for name in task.device_filters
        ]
        for job in server_def.cluster_device_filters.jobs
        for index, task in job.tasks.items()
    }
