"""A version's content, made ready to send: worked out once, and shared by every request for it."""

import gzip
import hashlib
import struct
import zlib
from dataclasses import dataclass
from typing import NamedTuple, cast

from cachetools import LRUCache
from pydantic_core import to_json as dump_json

from clusterbook.api_types.common import Kind
from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.api_types.records import VersionDetail
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.store.definitions import versions
from clusterbook.store.tables.records import Version
from clusterbook.wire import formats, task_forms, varint
from clusterbook.wire.addresses import has_replicas
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.roster import Seat
from clusterbook.wire.schema import Message
from clusterbook.wire.task_encoder import PORT, REPLICA, TaskEncoder, number_field

# A smaller body fits in one packet as it is.
WORTH_COMPRESSING = 1024
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_STORED_BLOCK_BYTES = 0xFFFF
_LENGTHS_KEPT = 4


@dataclass(slots=True)
class Body:
    shared: bytes
    own: bytes
    sha256: str  # Of the whole, before compression.
    is_gzipped: bool


class RecordPayload:
    def __init__(self, content: bytes) -> None:
        self.is_worth_compressing = len(content) >= WORTH_COMPRESSING
        self._content, self._sha256 = content, hashlib.sha256(content).hexdigest()
        self._gzipped = gzip.compress(content, 3, mtime=0) if self.is_worth_compressing else b""
        self.memory = len(content) + len(self._gzipped) + 1000

    def body(self, gzipped: bool) -> Body:
        return Body(self._gzipped if gzipped else self._content, b"", self._sha256, gzipped)


def version_detail(version: Version, message: Message) -> VersionDetail:
    return cast(VersionDetail, {**versions.info(version), "definition": to_json(message)})


def record_payload(kind: Kind, version: Version, body: bytes, form: RecordForm | None) -> RecordPayload:
    if form is None:
        content = dump_json(version_detail(version, versions.decode(version, body)))
    else:
        content = formats.rewrite(MESSAGE_OF[kind], body, form)
    return RecordPayload(content)


class _Part(NamedTuple):
    """A run of a task's body, plain and as deflate blocks.

    Blocks can be joined when each ends on a byte and refers to nothing before it. So a task's gzip is the
    shared parts, compressed once, with its own few bytes between them as stored blocks.
    """

    plain: bytes
    deflated: bytes


class _Head:
    """The large part that a task's body begins with, and the digests so far."""

    def __init__(self, prefix: bytes, cluster: _Part) -> None:
        self.plain = prefix + cluster.plain
        self.gzipped = _GZIP_HEADER + _stored(prefix) + cluster.deflated
        self.hash, self.crc = hashlib.sha256(self.plain), zlib.crc32(self.plain)


class TaskPayload:
    """Every task's ServerDef in one form: a head, the task's job and index, and an ending."""

    def __init__(self, encoder: TaskEncoder, form: TaskForm) -> None:
        self.encoder, self.form = encoder, form
        self._cluster = _shared(task_forms.opening(form, encoder.cluster))
        self._options = _shared(task_forms.fragment(form, encoder.options))
        self._filters = _shared(task_forms.fragment(form, encoder.filters))
        self._head = _Head(b"", self._cluster)
        self._usual_ending = self._ending(encoder.port, replica=0)
        # The delimited form begins with its length, and the tasks of a cluster have only a few lengths.
        self._heads_by_length: LRUCache[int, _Head] = LRUCache(_LENGTHS_KEPT)
        length = len(self._cluster.plain) + len(self._usual_ending.plain)
        self.is_worth_compressing = length >= WORTH_COMPRESSING
        copies = 2 + _LENGTHS_KEPT if form == "delimited" else 2
        self.memory = encoder.memory + 2 * copies * length + 2000

    def body(self, seat: Seat, gzipped: bool) -> Body:
        encoder, head, ending = self.encoder, self._head, self._usual_ending
        identity = encoder.identity(seat)
        if has_replicas(seat.addresses):
            ending = self._ending(encoder.port_of(seat), seat.replica)
        if self.form == "delimited":
            head = self._delimited_head(len(head.plain) + len(identity) + len(ending.plain))
        elif self.form != "protobuf":
            identity = task_forms.fragment(self.form, identity)
        tail = identity + ending.plain
        digest = head.hash.copy()
        digest.update(tail)
        if not gzipped:
            return Body(head.plain, tail, digest.hexdigest(), False)
        trailer = struct.pack("<II", zlib.crc32(tail, head.crc), len(head.plain) + len(tail))
        return Body(head.gzipped, _stored(identity) + ending.deflated + trailer, digest.hexdigest(), True)

    def _ending(self, port: int, replica: int) -> _Part:
        """All that follows the index. It differs only for a task that has replicas."""
        port_field = task_forms.fragment(self.form, number_field(PORT, port))
        last = task_forms.fragment(self.form, number_field(REPLICA, replica)) + task_forms.closing(self.form)
        options, filters = self._options, self._filters
        return _Part(
            options.plain + port_field + filters.plain + last,
            options.deflated + _stored(port_field) + filters.deflated + _stored(last) + _LAST_BLOCK,
        )

    def _delimited_head(self, length: int) -> _Head:
        if length not in self._heads_by_length:
            self._heads_by_length[length] = _Head(varint.encode(length), self._cluster)
        return self._heads_by_length[length]


def _shared(data: bytes) -> _Part:
    return _Part(data, _deflate(data))


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH) if data else b""


def _stored(data: bytes) -> bytes:
    if not data:
        return b""
    if len(data) > _STORED_BLOCK_BYTES:
        return _deflate(data)
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data
