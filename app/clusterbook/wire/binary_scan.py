"""Checks binary input before it is parsed. protobuf's parser has no limits, and drops values silently."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

from clusterbook.findings import Report
from clusterbook.wire.limits import MAX_DEPTH, check_task_count, check_value_count, too_deep
from clusterbook.wire.schema import Field, is_repeated, map_value
from clusterbook.wire.varint import FIXED32, FIXED64, LENGTH, VARINT, decode, next_field

_MOST_UNKNOWN = 1000


@cache
def _fields_by_tag(descriptor: Any) -> dict[int, Field]:
    known = {}
    for field in descriptor.fields:
        if field.type in (field.TYPE_STRING, field.TYPE_BYTES, field.TYPE_MESSAGE):
            wire_type = LENGTH
        else:
            wire_type = {field.TYPE_DOUBLE: FIXED64, field.TYPE_FLOAT: FIXED32}.get(field.type, VARINT)
        known[field.number << 3 | wire_type] = field
        if is_repeated(field):  # Numbers may come packed or one by one.
            known[field.number << 3 | LENGTH] = field
    return known


class _Place(NamedTuple):
    pointer: str
    depth: int
    in_map: bool  # Findings there point at the map, since an entry's key may not have been read yet.

    def pointer_to(self, field: Field) -> str:
        return self.pointer if self.in_map else f"{self.pointer}/{field.name}"


_TOP = _Place("", 1, False)


class Scan:
    """Reports values that would be lost, stops at a limit, and raises ValueError on malformed bytes."""

    def __init__(self, data: bytes, report: Report) -> None:
        self._data, self._report = data, report
        self._values = self._unknown = 0
        self._members: Counter[str] = Counter()  # The jobs and the tasks of the cluster being read.

    def message(self, descriptor: Any, start: int, end: int, place: _Place = _TOP, seen: Any = None) -> None:
        """A message may come in several pieces. `seen` holds the fields of its earlier ones, by number."""
        if place.depth > MAX_DEPTH:
            raise too_deep(place.pointer)
        fields = _fields_by_tag(descriptor)
        seen = {} if seen is None else seen
        if descriptor.name == "ClusterDef":
            self._members.clear()
        while start < end:
            tag, content, start = self._next_field(start, end)
            field = fields.get(tag)
            if field is None:
                self._report_unknown(descriptor, tag >> 3, place.pointer)
            elif field.message_type:
                self._inner_message(field, content, start, place, seen)
            elif not is_repeated(field):
                self._single_value(field, self._data[content:start], place, seen)

    def _inner_message(self, field: Field, start: int, end: int, place: _Place, seen: Any) -> None:
        if field.containing_type.name in ("ClusterDef", "JobDef"):
            self._members[field.name] += 1
            check_task_count(self._members[field.name])
        pointer = place.pointer_to(field)
        in_map = place.in_map or bool(map_value(field))
        earlier = None
        if not is_repeated(field):
            earlier = seen.setdefault(field.number, {})
        elif not in_map:
            position = seen.get(field.number, 0)
            seen[field.number] = position + 1
            pointer += f"/{position}"
        self.message(field.message_type, start, end, _Place(pointer, place.depth + 1, in_map), earlier)

    def _single_value(self, field: Field, content: bytes, place: _Place, seen: Any) -> None:
        if seen.setdefault(field.number, content) != content:
            message = f"{field.name} is given twice, and one value would be lost. Send it once."
            self._report.error("duplicate_field", place.pointer_to(field), message)
        if len(content) > 4 and field.type == field.TYPE_INT32:
            number = decode(content)[0]
            if 2**32 <= number < 2**64 - 2**31:  # A negative number takes 32 or 64 bits.
                message = f"{number} does not fit {field.name}, which has 32 bits. Use a smaller number."
                self._report.error("out_of_range", place.pointer_to(field), message)

    def _next_field(self, start: int, end: int) -> tuple[int, int, int]:
        self._values += 1
        check_value_count(self._values)
        tag, content, after = next_field(self._data, start)
        if after > end or tag < 8:
            raise ValueError("the field overruns its message")
        return tag, content, after

    def _report_unknown(self, descriptor: Any, number: int, pointer: str) -> None:
        self._report.error(
            "unknown_field",
            pointer,
            f"{descriptor.name} has no field number {number} of this type, so it would be lost. "
            "Clear it, or check that this is the right kind of message.",
        )
        self._unknown += 1
        if self._unknown == _MOST_UNKNOWN:
            self._report.raise_errors()
