"""Makes each task's ServerDef from a version's stored bytes, without parsing or encoding them again.

Fields are written by number, so a task's bytes are the stored ones with its own four fields slotted in:

    cluster | job_name, task_index | session config, protocol | port | device filters | replica
    shared    own                    shared                     own    shared           own
"""

import hashlib
from collections.abc import Mapping
from functools import lru_cache

from clusterbook.errors import Conflict
from clusterbook.wire import varint
from clusterbook.wire.addresses import has_replicas, host_and_port
from clusterbook.wire.canonical import canonical
from clusterbook.wire.roster import Roster, Seat, Selector
from clusterbook.wire.schema import parse
from clusterbook.wire.topology import RANK_ORDER, RankOrder, topology

CLUSTER, JOB_NAME, TASK_INDEX, SESSION_CONFIG, PROTOCOL, PORT, DEVICE_FILTERS, REPLICA = range(1, 9)


class TaskEncoder:
    def __init__(self, stored: bytes, order: RankOrder = RANK_ORDER) -> None:
        self.definition, self._order = stored, order
        fields = split_fields(stored)
        self.cluster = fields[CLUSTER]
        self.options = fields.get(SESSION_CONFIG, b"") + fields.get(PROTOCOL, b"")
        self.filters = fields.get(DEVICE_FILTERS, b"")
        message = parse("ServerDef", stored)
        self.port: int = message.port
        self.roster = Roster(topology(message, order))
        self.memory = 2 * len(stored) + self.roster.memory

    def filled(self, addresses: Mapping[str, str], size: int | None) -> "TaskEncoder":
        """For this version with a launch's addresses, by seat name, in place of the open ones."""
        message, jobs = parse("ServerDef", self.definition), self.roster.filled(addresses, size)
        for job in message.cluster.job:
            job.tasks.update(jobs[job.name])
        return TaskEncoder(canonical(message), self._order)

    def require_fixed_addresses(self) -> None:
        if self.roster.has_open_addresses:
            raise Conflict(
                "This cluster has open addresses, which are known only once every task of a launch has "
                "joined its roll call. Start the tasks with `clusterbook run`, under one launch id."
            )

    def identity(self, seat: Seat) -> bytes:
        """Its job and index. Every form of a ServerDef needs this, so none can hold an open address."""
        self.require_fixed_addresses()
        return _job_field(seat.job) + number_field(TASK_INDEX, seat.task_index)

    def port_of(self, seat: Seat) -> int:
        """The ServerDef's `port`, or 0. TensorFlow needs one for a task that has replicas."""
        if self.port or not has_replicas(seat.addresses):
            return self.port
        return host_and_port(seat.addresses, seat.replica)[1]

    def server_def(self, selector: Selector) -> bytes:
        seat = self.roster.seat(selector)
        identity = self.identity(seat)
        port, replica = number_field(PORT, self.port_of(seat)), number_field(REPLICA, seat.replica)
        return b"".join((self.cluster, identity, self.options, port, self.filters, replica))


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


@lru_cache(maxsize=256)
def _job_field(name: str) -> bytes:
    return b"\x12" + varint.encode(len(name.encode())) + name.encode()


def number_field(number: int, value: int) -> bytes:
    return b"%c%b" % (number << 3, varint.encode(value)) if value else b""
