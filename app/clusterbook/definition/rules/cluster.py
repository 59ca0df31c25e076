"""A cluster as the rules look at it."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from clusterbook.api_types.common import Strategy
from clusterbook.definition.address import BadAddress, locate, locate_plain, read_open
from clusterbook.text import printable
from clusterbook.wire.addresses import is_open, split_replicas, takes_rest
from clusterbook.wire.schema import Message, sorted_map
from clusterbook.wire.topology import Tasks


class Job(NamedTuple):
    name: str
    pointer: str
    tasks: Tasks  # In order of index.

    def at(self, index: int) -> str:
        return f"{self.pointer}/tasks/{index}"

    def task(self, index: int) -> str:
        return f"{printable(self.name[:64])}/{index}"

    @property
    def last_index(self) -> int:
        return next(reversed(self.tasks))

    @property
    def takes_rest(self) -> bool:
        return bool(self.tasks) and takes_rest(self.tasks[self.last_index])

    def may_have(self, index: int) -> bool:
        """Whether a launch can have that task."""
        return index in self.tasks or (self.takes_rest and index > self.last_index)


class Endpoint(NamedTuple):
    """Where one replica of a task listens. What a launch fills in is None."""

    job: Job
    task_index: int
    address: str  # As written.
    host: str | None  # In a spelling that equal hosts share.
    port: int | None

    @property
    def pointer(self) -> str:
        return self.job.at(self.task_index)

    @property
    def task(self) -> str:
        return self.job.task(self.task_index)


@dataclass
class Cluster:
    server_def: Message
    strategy: Strategy
    jobs: list[Job] = field(default_factory=list)
    endpoints: list[Endpoint] = field(default_factory=list)
    bad_addresses: list[tuple[Job, int, tuple[str, str]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for position, listed in enumerate(self.server_def.cluster.job):
            job = Job(listed.name, f"/cluster/job/{position}", sorted_map(listed.tasks))
            self.jobs.append(job)
            addresses = job.tasks.values()
            if hosts_and_ports := locate_plain(addresses):
                self.endpoints += map(Endpoint, repeat(job), job.tasks, addresses, *hosts_and_ports)
            else:
                for index, address in job.tasks.items():
                    self._add_task(job, index, split_replicas(address))
        self.by_name = {job.name: job for job in reversed(self.jobs)}

    def _add_task(self, job: Job, index: int, replicas: list[str]) -> None:
        for address in replicas:
            try:
                if is_open(address):
                    port = read_open(address, among_replicas=len(replicas) > 1).port
                    self.endpoints.append(Endpoint(job, index, address, None, port))
                else:
                    self.endpoints.append(Endpoint(job, index, address, *locate(address)))
            except BadAddress as fault:
                self.bad_addresses.append((job, index, fault.args))

    def size_of(self, name: str) -> int:
        return len(self.by_name[name].tasks) if name in self.by_name else 0
