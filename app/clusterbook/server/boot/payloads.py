"""A version's content, made ready to send: worked out once, and shared by every request for it."""

import gzip
import hashlib
import struct
import zlib
from typing import NamedTuple, cast

from pydantic_core import to_json as dump_json

from clusterbook.api_types.common import Kind
from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.api_types.records import VersionDetail
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.store import versions
from clusterbook.store.tables.records import Version
from clusterbook.wire import formats, task_forms
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message
from clusterbook.wire.task_encoder import OwnFields, TaskEncoder

# A smaller body fits in one packet as it is.
WORTH_COMPRESSING = 1024
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_STORED_BLOCK_BYTES = 0xFFFF


class Body(NamedTuple):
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
        self._cluster_hash = hashlib.sha256(self._cluster)
        self._cluster_crc = zlib.crc32(self._cluster)
        self._gzipped_cluster = _GZIP_HEADER + _deflate(self._cluster)
        self._deflated_options = _deflate(self._options)
        self._deflated_filters = _deflate(self._filters)
        length = len(self._cluster) + len(self._options) + len(self._filters)
        self.is_worth_compressing = length >= WORTH_COMPRESSING
        self.memory = encoder.memory + 2 * length + 2000

    def body(self, own: OwnFields, gzipped: bool) -> Body:
        identity, port, last = own
        if self.form != "protobuf":
            identity, port, last = (task_forms.fragment(self.form, fields) for fields in own)
            last += self._closing
        tail = b"".join((identity, self._options, port, self._filters, last))
        digest = self._cluster_hash.copy()
        digest.update(tail)
        if not gzipped:
            return Body(self._cluster, tail, digest.hexdigest(), False)
        trailer = struct.pack("<II", zlib.crc32(tail, self._cluster_crc), len(self._cluster) + len(tail))
        blocks = (
            _stored(identity),
            self._deflated_options,
            _stored(port),
            self._deflated_filters,
            _stored(last),
        )
        return Body(
            self._gzipped_cluster, b"".join((*blocks, _LAST_BLOCK, trailer)), digest.hexdigest(), True
        )


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH) if data else b""


def _stored(data: bytes) -> bytes:
    if len(data) > _STORED_BLOCK_BYTES:
        return _deflate(data)
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data if data else b""
