"""Canonical bytes: what C++ protobuf writes in deterministic mode.

Python's runtimes already write fields by number. They disagree on the order of map entries, even with
`deterministic=True`, so the entries are sorted here.
"""

from operator import attrgetter

from clusterbook.wire.schema import Message, is_repeated, listed_twin, map_value


def canonical(message: Message) -> bytes:
    twin = listed_twin(message)
    twin.ParseFromString(message.SerializeToString())
    _sort_maps(twin)
    return bytes(twin.SerializeToString())


def _sort_maps(twin: Message) -> None:
    for field, value in twin.ListFields():
        if field.message_type is None:
            continue
        if values := map_value(field):
            value.sort(key=attrgetter("key"))
            if values.message_type is None:
                continue
        for item in value if is_repeated(field) else [value]:
            _sort_maps(item)
