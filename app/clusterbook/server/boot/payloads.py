"""A version's content, made ready to send: worked out once, and shared by every request for it."""

import gzip
import hashlib
import struct
import zlib
from typing import cast

from pydantic_core import to_json as dump_json

from clusterbook.api_types.common import Kind
from clusterbook.api_types.forms import RecordForm
from clusterbook.api_types.records import VersionDetail
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.store import versions
from clusterbook.store.tables.records import Version
from clusterbook.wire import formats
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message
from clusterbook.wire.task_encoder import Slot, TaskEncoder

# A smaller body fits in one packet as it is.
WORTH_COMPRESSING = 1024
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_STORED_BLOCK_BYTES = 0xFFFF


class Payload:
    def __init__(self, body: bytes, compress: bool) -> None:
        self.body = body
        self.sha256 = hashlib.sha256(body).hexdigest()
        self.gzipped = gzip.compress(body, 3, mtime=0) if compress else b""
        self.memory = len(body) + len(self.gzipped) + 1000


def version_detail(version: Version, message: Message) -> VersionDetail:
    return cast(VersionDetail, {**versions.info(version), "definition": to_json(message)})


def record_payload(kind: Kind, version: Version, body: bytes, form: RecordForm | None) -> Payload:
    if form is None:
        content = dump_json(version_detail(version, versions.decode(version, body)))
    else:
        content = formats.rewrite(MESSAGE_OF[kind], body, form)
    return Payload(content, compress=len(content) >= WORTH_COMPRESSING)


class BootPayload:
    """A TaskEncoder whose shared parts are compressed once.

    Deflate blocks can be joined when each ends on a byte and refers to nothing before it. So a task's gzip
    is the shared parts with its own few bytes between them as stored blocks, and a CRC that is carried on.
    """

    def __init__(self, stored: bytes) -> None:
        self.encoder = encoder = TaskEncoder(stored)
        self.is_worth_compressing = len(stored) >= WORTH_COMPRESSING
        self._cluster = _GZIP_HEADER + _deflate(encoder.cluster)
        self._options = _deflate(encoder.options)
        self._filters = _deflate(encoder.filters)
        self._cluster_crc = zlib.crc32(encoder.cluster)
        self.memory = encoder.memory + len(self._cluster) + len(self._options) + len(self._filters) + 2000

    def gzip_parts(self, slot: Slot, tail: bytes) -> tuple[bytes, bytes]:
        trailer = struct.pack(
            "<II", zlib.crc32(tail, self._cluster_crc), len(self.encoder.cluster) + len(tail)
        )
        own = (
            _stored(slot.identity),
            self._options,
            _stored(slot.port),
            self._filters,
            _stored(slot.replica),
        )
        return self._cluster, b"".join((*own, _LAST_BLOCK, trailer))


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH) if data else b""


def _stored(data: bytes) -> bytes:
    if len(data) > _STORED_BLOCK_BYTES:
        return _deflate(data)
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data if data else b""
