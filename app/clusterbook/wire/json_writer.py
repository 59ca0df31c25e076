"""Proto3 JSON with snake_case names. Unlike protobuf's own writer, it puts map keys in order."""

from typing import Any

from clusterbook.wire.json_scalars import write_value
from clusterbook.wire.schema import Field, Message, is_repeated, map_value, sorted_map


def to_json(message: Message) -> dict[str, Any]:
    return {field.name: field_to_json(field, value) for field, value in message.ListFields()}


def field_to_json(field: Field, value: Any) -> Any:
    if values := map_value(field):
        entries = sorted_map(value)
        items = entries.values()
        written = items if values.type == values.TYPE_STRING else (_single(values, item) for item in items)
        return dict(zip(map(str, entries), written, strict=True))
    if is_repeated(field):
        return [_single(field, item) for item in value]
    return _single(field, value)


def _single(field: Field, value: Any) -> Any:
    return to_json(value) if field.message_type else write_value(field, value)
