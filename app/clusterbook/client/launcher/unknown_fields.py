"""Finds the stored settings that another release's schema does not have."""

from collections.abc import Iterator
from typing import Any

from clusterbook.wire.schema import Message, is_repeated, map_value


def fields_missing_from(descriptor: Any, message: Message) -> list[str]:
    """The paths of those set in `message` that a reader with that descriptor would skip."""
    return list(dict.fromkeys(_missing(descriptor, message, "")))


def _missing(descriptor: Any, message: Message, prefix: str) -> Iterator[str]:
    for field, value in message.ListFields():
        path = prefix + field.name
        theirs = descriptor.fields_by_number.get(field.number)
        if theirs is None:
            yield path
        elif theirs.enum_type and field.enum_type and not is_repeated(field):
            if value in field.enum_type.values_by_number and value not in theirs.enum_type.values_by_number:
                yield f"{path}={field.enum_type.values_by_number[value].name}"
        elif theirs.message_type and field.message_type and not map_value(field):
            for part in value if is_repeated(field) else [value]:
                yield from _missing(theirs.message_type, part, f"{path}.")
