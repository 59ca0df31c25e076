"""Makes each task's ServerDef from a version's stored bytes, without parsing or encoding them again.

Fields are written by number, so a task's bytes are the stored ones with its own four fields slotted in:

    cluster | job_name, task_index | session config, protocol | port | device filters | replica
    shared    own                    shared                     own    shared           own
"""

import hashlib
from array import array
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import NamedTuple

from clusterbook.errors import Conflict, NotFound
from clusterbook.text import did_you_mean, index_ranges, listing, plural, quote
from clusterbook.wire import varint
from clusterbook.wire.schema import parse
from clusterbook.wire.topology import host_and_port, topology

CLUSTER, JOB_NAME, TASK_INDEX, SESSION_CONFIG, PROTOCOL, PORT, DEVICE_FILTERS, REPLICA = range(1, 9)


class Selector(NamedTuple):
    """Picks a task: by job and index, or with no job by flat rank, in a launcher of `size` tasks."""

    job: str | None
    number: int
    replica: int = 0
    size: int | None = None


class Slot(NamedTuple):
    """A task's rank, and its own fields, encoded."""

    rank: int
    identity: bytes
    port: bytes
    replica: bytes


class TaskEncoder:
    def __init__(self, stored: bytes) -> None:
        fields = split_fields(stored)
        self.cluster = fields[CLUSTER]
        self.options = fields.get(SESSION_CONFIG, b"") + fields.get(PROTOCOL, b"")
        self.filters = fields.get(DEVICE_FILTERS, b"")
        self._port = fields.get(PORT, b"")
        self._cluster_hash = hashlib.sha256(self.cluster)

        jobs = topology(parse("ServerDef", stored))
        self._names = list(jobs)
        *self._first_ranks, self.size = accumulate(map(len, jobs.values()), initial=0)
        self._jobs = {
            name: (first, array("i", tasks), b"\x12" + varint.encode(len(name)) + name.encode())
            for first, (name, tasks) in zip(self._first_ranks, jobs.items(), strict=True)
        }
        self._replicated = {
            (name, index): address
            for name, tasks in jobs.items()
            for index, address in tasks.items()
            if "," in address
        }
        self.memory = len(stored) + 4 * self.size + 400 * len(jobs) + 200 * len(self._replicated)

    def slot(self, selector: Selector) -> Slot:
        job, index, replica, size = selector
        if job is None:
            job, index = self._task_at(index, size)
        if job not in self._jobs:
            raise NotFound(
                f"There is no job {quote(job)}.{did_you_mean(job, self._names)} The jobs are "
                f"{listing(self._names)}."
            )
        first_rank, indices, encoded_name = self._jobs[job]
        position = bisect_left(indices, index)
        if position == len(indices) or indices[position] != index:
            raise NotFound(
                f"Job {quote(job)} has no task {index}. Its tasks are {index_ranges(indices.tolist())}."
            )
        port = self._port
        addresses = self._replicated.get((job, index), "")
        if replica > addresses.count(","):
            count = plural(addresses.count(",") + 1, "replica")
            raise NotFound(f"{job}/{index} has no replica {replica}. It has {count}, numbered from 0.")
        if addresses and not port:
            port = _number_field(PORT, host_and_port(addresses, replica)[1])
        identity = encoded_name + _number_field(TASK_INDEX, index)
        return Slot(first_rank + position, identity, port, _number_field(REPLICA, replica))

    def server_def(self, selector: Selector) -> bytes:
        return self.cluster + self.tail(self.slot(selector))

    def tail(self, slot: Slot) -> bytes:
        """All that follows `cluster` in the task's ServerDef."""
        return b"".join((slot.identity, self.options, slot.port, self.filters, slot.replica))

    def sha256(self, tail: bytes) -> str:
        digest = self._cluster_hash.copy()
        digest.update(tail)
        return digest.hexdigest()

    def _task_at(self, rank: int, size: int | None) -> tuple[str, int]:
        if size is not None and size != self.size:
            raise Conflict(
                f"The launcher started {plural(size, 'task')}, but the cluster has {self.size:,}. "
                "Change one to match the other."
            )
        if not 0 <= rank < self.size:
            raise NotFound(f"There is no rank {rank}. The ranks are 0 to {self.size - 1}.")
        job = self._names[bisect_right(self._first_ranks, rank) - 1]
        first_rank, indices, _ = self._jobs[job]
        return job, indices[rank - first_rank]


def stored_bytes(served: bytes, stored_sha256: str) -> bytes | None:
    """The version that some task's ServerDef was made from, or None if the digest does not bear that out."""
    fields = split_fields(served)
    # The port may be the version's or only this replica's.
    for own in ({JOB_NAME, TASK_INDEX, REPLICA}, {JOB_NAME, TASK_INDEX, REPLICA, PORT}):
        candidate = b"".join(data for number, data in fields.items() if number not in own)
        if hashlib.sha256(candidate).hexdigest() == stored_sha256:
            return candidate
    return None


def split_fields(server_def: bytes) -> dict[int, bytes]:
    """Each top-level field with its tag, by number. None of a ServerDef's repeats."""
    fields = {}
    start = 0
    while start < len(server_def):
        tag, _, end = varint.next_field(server_def, start)
        fields[tag >> 3] = server_def[start:end]
        start = end
    return fields


def _number_field(number: int, value: int) -> bytes:
    return bytes((number << 3,)) + varint.encode(value) if value else b""
