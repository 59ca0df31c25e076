"""Walks binary input before protobuf parses it, which would keep unknown fields and count nothing."""

from collections import Counter
from functools import cache
from typing import Any

from clusterbook.findings import Report
from clusterbook.wire.limits import MAX_DEPTH, check_task_count, check_value_count, too_deep
from clusterbook.wire.schema import Field, is_repeated, map_value
from clusterbook.wire.varint import FIXED32, FIXED64, LENGTH, VARINT, next_field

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


class Scan:
    """Reports unknown fields, stops at a limit, and raises ValueError where the bytes make no sense."""

    def __init__(self, data: bytes, report: Report) -> None:
        self._data, self._report = data, report
        self._values = self._unknown = 0
        self._members: Counter[str] = Counter()

    def message(
        self, descriptor: Any, start: int, end: int, pointer: str = "", depth: int = 1, in_map: bool = False
    ) -> None:
        if depth > MAX_DEPTH:
            raise too_deep(pointer)
        fields = _fields_by_tag(descriptor)
        positions: dict[int, int] = {}
        if descriptor.name == "ClusterDef":
            self._members.clear()
        while start < end:
            tag, content, start = self._next_field(start, end)
            field = fields.get(tag)
            if field is None:
                self._report_unknown(descriptor, tag >> 3, pointer)
            elif field.message_type:
                step = f"{pointer}/{field.name}"
                if descriptor.name in ("ClusterDef", "JobDef"):
                    self._members[field.name] += 1
                    check_task_count(self._members[field.name])
                if is_repeated(field) and not map_value(field):
                    positions[tag] = positions.get(tag, -1) + 1
                    step += f"/{positions[tag]}"
                # Within a map, a finding points at the map: an entry's key may not have been read yet.
                inner_in_map = in_map or bool(map_value(field))
                self.message(
                    field.message_type, content, start, pointer if in_map else step, depth + 1, inner_in_map
                )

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
