"""A version's content, made ready to send: worked out once, and shared by every request for it."""

import gzip
import hashlib
import struct
import zlib
from dataclasses import dataclass
from typing import cast

from cachetools import LRUCache
from pydantic_core import to_json as dump_json

from clusterbook.api_types.common import Kind
from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.api_types.records import VersionDetail
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.store.definitions import versions
from clusterbook.store.tables.records import Version
from clusterbook.wire import formats, task_forms, varint
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message
from clusterbook.wire.task_encoder import OwnFields, TaskEncoder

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


class _Head:
    """The large part that a task's body begins with, and the digests so far."""

    def __init__(self, prefix: bytes, cluster: bytes, deflated_cluster: bytes) -> None:
        self.plain = prefix + cluster
        self.gzipped = _GZIP_HEADER + _stored(prefix) + deflated_cluster
        self.hash, self.crc = hashlib.sha256(self.plain), zlib.crc32(self.plain)


class TaskPayload:
    """Every task's ServerDef in one form. The parts that they share are written and compressed once.

    Deflate blocks can be joined when each ends on a byte and refers to nothing before it. So a task's gzip
    is the shared parts with its own few bytes between them as stored blocks, and a CRC that is carried on.
    """

    def __init__(self, encoder: TaskEncoder, form: TaskForm) -> None:
        self.encoder, self.form = encoder, form
        self._cluster = task_forms.opening(form, encoder.cluster)
        self._options = task_forms.fragment(form, encoder.options)
        self._filters = task_forms.fragment(form, encoder.filters)
        self._closing = task_forms.closing(form)
        self._deflated_cluster = _deflate(self._cluster)
        self._deflated_options = _deflate(self._options)
        self._deflated_filters = _deflate(self._filters)
        self._head = _Head(b"", self._cluster, self._deflated_cluster)
        # The delimited form begins with its length, and the tasks of a cluster have only a few lengths.
        self._heads_by_length: LRUCache[int, _Head] = LRUCache(_LENGTHS_KEPT)
        length = len(self._cluster) + len(self._options) + len(self._filters)
        self.is_worth_compressing = length >= WORTH_COMPRESSING
        copies = 1 + _LENGTHS_KEPT if form == "delimited" else 1
        self.memory = encoder.memory + 2 * copies * length + 2000

    def body(self, own: OwnFields, gzipped: bool) -> Body:
        identity, port, last = own
        if self.form != "protobuf":
            identity, port, last = (task_forms.fragment(self.form, fields) for fields in own)
            last += self._closing
        tail = b"".join((identity, self._options, port, self._filters, last))
        head = (
            self._delimited_head(len(self._cluster) + len(tail)) if self.form == "delimited" else self._head
        )
        digest = head.hash.copy()
        digest.update(tail)
        if not gzipped:
            return Body(head.plain, tail, digest.hexdigest(), False)
        trailer = struct.pack("<II", zlib.crc32(tail, head.crc), len(head.plain) + len(tail))
        blocks = (
            _stored(identity),
            self._deflated_options,
            _stored(port),
            self._deflated_filters,
            _stored(last),
        )
        return Body(head.gzipped, b"".join((*blocks, _LAST_BLOCK, trailer)), digest.hexdigest(), True)

    def _delimited_head(self, length: int) -> _Head:
        if length not in self._heads_by_length:
            self._heads_by_length[length] = _Head(
                varint.encode(length), self._cluster, self._deflated_cluster
            )
        return self._heads_by_length[length]


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH) if data else b""


def _stored(data: bytes) -> bytes:
    if not data:
        return b""
    if len(data) > _STORED_BLOCK_BYTES:
        return _deflate(data)
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data
