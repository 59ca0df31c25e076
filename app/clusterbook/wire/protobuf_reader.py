"""Strict reading of protobuf's binary and text formats.

Both are parsed into the message's listed twin, where repeated map keys can still be seen.
"""

import re
from collections import Counter
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from clusterbook.findings import Report, child, did_you_mean, printable, refusal
from clusterbook.wire import varint
from clusterbook.wire.json_scalars import BadValue, read_value
from clusterbook.wire.json_syntax import repeated_key, syntax_error
from clusterbook.wire.limits import MAX_DEPTH, check_task_count, check_value_count, too_deep
from clusterbook.wire.schema import Field, Message, is_repeated, listed_twin, map_value, new

_COMMENT_OR_STRING = re.compile(r"""#.*|(")(?:[^"\\\n]++|\\.)*+"?|(')(?:[^'\\\n]++|\\.)*+'?""")
_ADDRESS = re.compile(r"""value\s*+:\s*+["']""")
_NO_SUCH_FIELD = re.compile(r'Message type "tensorflow\.([\w.]+)" has no field named "(\w+)"')


def read_binary(message: Message, data: bytes, report: Report) -> None:
    twin = listed_twin(message)
    try:
        twin.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise refusal(
            "bad_protobuf",
            "",
            f"The input is not a binary {message.DESCRIPTOR.name}: it is cut short, damaged, nested more than "
            f"{MAX_DEPTH} deep, or in another format. If it starts with its length, give its format as delimited.",
        ) from None
    _adopt(message, twin, report)


def read_delimited(message: Message, data: bytes, report: Report) -> None:
    try:
        length, start = varint.decode(data)
    except ValueError:
        raise refusal(
            "bad_protobuf", "", "The input does not start with a length, as a delimited one must."
        ) from None
    if length != len(data) - start:
        raise refusal(
            "bad_protobuf",
            "",
            f"The input announces {length:,} bytes, but {len(data) - start:,} follow. Send exactly one message; "
            "if it has no length in front, give its format as protobuf.",
        )
    read_binary(message, data[start:], report)


def read_text(message: Message, text: str, report: Report) -> None:
    _check_text_limits(text)
    twin = listed_twin(message)
    try:
        text_format.Parse(text, twin)
    except RecursionError:
        raise too_deep() from None
    except (text_format.ParseError, ValueError, OverflowError) as error:
        raise _explain(error, text) from None
    _adopt(message, twin, report)


def _check_text_limits(text: str) -> None:
    """The text parser is slow, so sizes are judged from the punctuation before it starts."""
    check_value_count(max(text.count('"') + text.count("'"), text.count("\n"), text.count("#")) // 2)
    skeleton = _COMMENT_OR_STRING.sub(lambda found: '"' if found[1] or found[2] else "", text)
    check_value_count(sum(map(skeleton.count, "{<:,")))
    if "cluster_def" not in skeleton:  # A session config may hold a second cluster.
        check_task_count(len(_ADDRESS.findall(skeleton)))


def _explain(error: Any, text: str) -> Exception:
    line, column = 1, 1
    if isinstance(error, text_format.ParseError):
        line, column = error.GetLine() or 1, error.GetColumn() or 1
    problem = re.sub(r"^\d+:\d+ : ", "", str(error))
    # protobuf repeats the whole line, which may be the whole file.
    problem = problem.removeprefix("'" + text.split("\n", line)[line - 1] + "': ")
    problem = printable(problem[:300])
    if unknown := _NO_SUCH_FIELD.search(problem):
        problem += did_you_mean(unknown[2], new(unknown[1]).DESCRIPTOR.fields_by_name)
    return syntax_error("protobuf text format", line, column, problem)


def _adopt(message: Message, twin: Message, report: Report) -> None:
    known = listed_twin(message)
    known.CopyFrom(twin)
    known.DiscardUnknownFields()
    data = known.SerializeToString()
    _Inspection(report, has_unknown=len(data) != twin.ByteSize()).message(twin, "", 1)
    report.raise_errors()
    message.ParseFromString(data)


class _Inspection:
    """Finds what the parsers let through. Depth is counted as in JSON, so the limit is one in all formats."""

    def __init__(self, report: Report, has_unknown: bool) -> None:
        self.report = report
        self.has_unknown = has_unknown
        self.values = 0

    def message(self, twin: Message, pointer: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise too_deep(pointer)
        self.unknown_fields(twin, pointer)
        if twin.DESCRIPTOR.name == "ClusterDef":
            check_task_count(len(twin.job), pointer)
            check_task_count(sum(len(job.tasks) for job in twin.job), pointer)
        for field, value in twin.ListFields():
            where = f"{pointer}/{field.name}"
            if not is_repeated(field):
                self.single(field, value, where, depth)
                continue
            if depth == MAX_DEPTH:
                raise too_deep(where)
            self.values += len(value)
            check_value_count(self.values)
            if values := map_value(field):
                self.entries(values, value, where, depth + 1)
            elif field.message_type or field.enum_type:
                for position, item in enumerate(value):
                    self.single(field, item, f"{where}/{position}", depth + 1)

    def entries(self, values: Field, entries: Any, pointer: str, depth: int) -> None:
        for key, count in Counter(entry.key for entry in entries).items():
            if count > 1:
                repeated_key(self.report, pointer, key)
        if values.message_type or self.has_unknown:
            for entry in entries:
                self.unknown_fields(entry, child(pointer, entry.key))
                self.single(values, entry.value, child(pointer, entry.key), depth)

    def single(self, field: Field, value: Any, pointer: str, depth: int) -> None:
        if field.message_type:
            self.message(value, pointer, depth + 1)
        elif field.enum_type:
            try:
                read_value(field, value)
            except BadValue as fault:
                fault.report(self.report, pointer)

    def unknown_fields(self, twin: Message, pointer: str) -> None:
        if not self.has_unknown:
            return
        unknown: Any = UnknownFieldSet(twin)
        self.values += len(unknown)
        check_value_count(self.values)
        for number in sorted({field.field_number for field in unknown}):
            self.report.error(
                "unknown_field",
                pointer,
                f"{twin.DESCRIPTOR.name} has no field number {number} of this type, so it would be lost. "
                "Clear it, or check that this is the right kind of message.",
            )
