"""Reads and writes any of the messages in any of its forms."""

import json

from google.protobuf import text_format

from clusterbook.api_types.forms import InputForm, MessageName, OutputForm
from clusterbook.findings import Report, bad_parameter
from clusterbook.wire import json_reader, json_syntax, protobuf_reader, varint
from clusterbook.wire.canonical import canonical
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.limits import check_size, check_value_count
from clusterbook.wire.schema import Message, new, parse
from clusterbook.wire.topology import tf_config

MEDIA_TYPES: dict[OutputForm, str] = {
    "protobuf": "application/protobuf",
    "delimited": "application/octet-stream",
    "raw": "application/octet-stream",
    "json": "application/json",
    "tf_config": "application/json",
    "text": "text/plain; charset=utf-8",
    "manifest": "application/yaml",
}
DEFAULT_CHUNK = 4096


def read(name: MessageName, data: bytes, form: InputForm, report: Report, chunk: int = 0) -> Message:
    """What could be read. Faults go to `report`, or are raised when nothing can be read past them."""
    check_size(len(data))
    message = new(name)
    if form == "json":
        json_reader.fill(message, json_syntax.load(json_syntax.decode_text(data), report), report)
    elif form == "text":
        protobuf_reader.read_text(message, json_syntax.decode_text(data), report)
    elif form == "protobuf":
        protobuf_reader.read_binary(message, data, report)
    elif form == "delimited":
        protobuf_reader.read_delimited(message, data, report)
    elif form == "raw" and name == "RecvBufRespExtra":
        message.tensor_content.extend(_cut(data, chunk))
    else:
        raise bad_parameter(f"A {name} cannot be read from {form}. Use json, text, protobuf or delimited.")
    return message


def write(message: Message, form: OutputForm) -> bytes:
    name = message.DESCRIPTOR.name
    if form in ("protobuf", "delimited"):
        return rewrite(name, canonical(message), form)
    if form == "json":
        return json_syntax.dump(to_json(message))
    if form == "text":
        return text_format.MessageToString(message, as_utf8=False).encode()
    if form == "tf_config" and name == "ServerDef":
        return json.dumps(tf_config(message), separators=(",", ":")).encode()
    if form == "raw" and name == "RecvBufRespExtra":
        return b"".join(message.tensor_content)
    raise bad_parameter(f"A {name} cannot be written as {form}. Use json, text, protobuf or delimited.")


def rewrite(name: str, stored: bytes, form: OutputForm) -> bytes:
    """Canonical bytes in another form. The binary forms keep the very bytes, never encoding them anew."""
    if form == "protobuf":
        return stored
    if form == "delimited":
        return varint.encode(len(stored)) + stored
    return write(parse(name, stored), form)


def _cut(tensor: bytes, chunk: int) -> list[bytes]:
    """As TensorFlow reads recv_buf_max_chunk: 0 is the default size, and a negative number is one chunk."""
    size = max(len(tensor), 1) if chunk < 0 else chunk or DEFAULT_CHUNK
    starts = range(0, len(tensor), size)
    check_value_count(len(starts))
    return [tensor[start : start + size] for start in starts]
