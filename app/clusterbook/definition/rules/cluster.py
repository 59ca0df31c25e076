"""A cluster as the rules look at it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from clusterbook.api_types.common import Strategy
from clusterbook.definition.address import BadAddress, locate
from clusterbook.text import printable
from clusterbook.wire.schema import Message, sorted_map
from clusterbook.wire.topology import Tasks


class Job(NamedTuple):
    name: str
    pointer: str
    tasks: Tasks

    def at(self, index: int) -> str:
        return f"{self.pointer}/tasks/{index}"

    def task(self, index: int) -> str:
        return f"{printable(self.name[:64])}/{index}"


# A job, a task's index, one replica's address as written, and the host and port that it leads to.
Endpoint = tuple[Job, int, str, tuple[str, int]]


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
            for index, addresses in job.tasks.items():
                for address in addresses.split(","):
                    try:
                        self.endpoints.append((job, index, address, locate(address)))
                    except BadAddress as fault:
                        self.bad_addresses.append((job, index, fault.args))
        self.by_name = {job.name: job for job in reversed(self.jobs)}

    def size_of(self, name: str) -> int:
        return len(self.by_name[name].tasks) if name in self.by_name else 0
