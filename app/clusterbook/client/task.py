"""What a boot fetch returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from clusterbook.wire.addresses import replica_count, split_replicas

if TYPE_CHECKING:
    from clusterbook.wire.schema import Message


@dataclass(frozen=True)
class Task:
    """One task of one version. The properties parse `server_def`, and protobuf is loaded only for them."""

    cluster: str
    version: int
    server_def: bytes = field(repr=False)
    launch: str | None = None
    from_copy: bool = False  # No server answered, and this was made from a copy on disk.

    @cached_property
    def message(self) -> "Message":
        """The ServerDef, in Clusterbook's own class. TensorFlow takes only its own: parse `server_def`."""
        from clusterbook.wire.schema import parse

        return parse("ServerDef", self.server_def)

    @cached_property
    def jobs(self) -> dict[str, dict[int, str]]:
        """Every task's address by job and index, in rank order."""
        from clusterbook.wire.topology import topology

        return topology(self.message)

    @property
    def tf_config(self) -> dict[str, Any]:
        from clusterbook.wire.topology import tf_config

        return tf_config(self.message)

    @property
    def job(self) -> str:
        return str(self.message.job_name)

    @property
    def index(self) -> int:
        return int(self.message.task_index)

    @property
    def replica(self) -> int:
        return int(self.message.replica)

    @property
    def address(self) -> str:
        return split_replicas(self.jobs[self.job][self.index])[self.replica]

    @property
    def rank(self) -> int:
        ranked = [(job, index) for job, tasks in self.jobs.items() for index in tasks]
        return ranked.index((self.job, self.index))

    @property
    def size(self) -> int:
        """How many tasks the cluster has."""
        return sum(map(len, self.jobs.values()))

    @property
    def extra_replicas(self) -> int:
        """How many more processes than tasks the cluster has."""
        return sum(replica_count(address) - 1 for tasks in self.jobs.values() for address in tasks.values())
