"""What a boot fetch returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from clusterbook.errors import Invalid, NotFound
from clusterbook.text import did_you_mean, listing, plural, quote
from clusterbook.wire.addresses import is_open, replica_count, split_replicas, takes_rest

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

    @property
    def has_open_addresses(self) -> bool:
        """Never for a task, only for a whole version that no launch has filled in."""
        return any(is_open(address) for tasks in self.jobs.values() for address in tasks.values())


def only_task(name: str, definition: bytes, job: str | None, advice: str) -> tuple[str, int]:
    """The task that a process with no index must be: the only one of its job, or of the cluster."""
    jobs = Task(name, 0, definition).jobs
    if job and job not in jobs:
        raise NotFound(
            f"There is no job {quote(job)}.{did_you_mean(job, jobs)} The jobs are {listing(jobs)}."
        )
    fitting = [(other, index) for other, tasks in jobs.items() if job in (None, other) for index in tasks]
    grows = any(takes_rest(jobs[other][index]) for other, index in fitting)
    if len(fitting) == 1 and not grows:
        return fitting[0]
    count = f"{len(fitting):,} or more tasks" if grows else plural(len(fitting), "task")
    if job:
        ask = f"Job {quote(job)} has {count}. Say which this is, with --index, index= or CLUSTERBOOK_INDEX."
    else:
        ask = (
            f"{quote(name)} has {count}. Say which this is, with --job and --index, job= and index=, or "
            f"CLUSTERBOOK_JOB and CLUSTERBOOK_INDEX. The jobs are {listing(jobs)}."
        )
    raise Invalid(f"{advice} {ask}".strip())
