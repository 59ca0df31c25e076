"""Strict reading of protobuf's binary and text formats.

Both are parsed into the message's listed twin, where repeated map keys can still be seen.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from clusterbook.findings import Report, child, refusal
from clusterbook.text import did_you_mean, line_and_column, printable, quote
from clusterbook.wire import varint
from clusterbook.wire.binary_scan import Scan
from clusterbook.wire.json_scalars import BadValue, read_value
from clusterbook.wire.json_syntax import repeated_key, syntax_error
from clusterbook.wire.limits import MAX_DEPTH, check_task_count, check_value_count, too_deep
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder
from clusterbook.wire.schema import Field, Message, is_repeated, listed_twin, map_value, new

_COMMENT_OR_STRING = re.compile(r"""#.*|(")(?:[^"\\\n]++|\\.)*+"?|(')(?:[^'\\\n]++|\\.)*+'?""")
_ADDRESS = re.compile(r"""value\s*+:\s*+["']""")
_JOB = re.compile(r"job\s*+:?\s*+[{<]")
_UNKNOWN_ESCAPE = re.compile(r"""\\(?:[^abfnrtv'"0-7xuU]|[4-7][0-7]{2})""")
_NO_SUCH_FIELD = re.compile(r'Message type "tensorflow\.([\w.]+)" has no field named "(\w+)"')


def read_binary(message: Message, data: bytes, report: Report) -> None:
    twin = listed_twin(message)
    try:
        Scan(data, report).message(twin.DESCRIPTOR, 0, len(data))
        twin.ParseFromString(data)
    except (DecodeError, ValueError):
        raise refusal(
            "bad_protobuf",
            "",
            f"The input is not a binary {message.DESCRIPTOR.name}: it is cut short, damaged "
            "or in another format. If it starts with its length, give its format as delimited.",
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
            f"The input announces {length:,} bytes, but {len(data) - start:,} follow. "
            "Send exactly one message; "
            "if it has no length in front, give its format as protobuf.",
        )
    read_binary(message, data[start:], report)


def read_text(message: Message, text: str, report: Report) -> None:
    _check_text_limits(text)
    _check_escapes(text)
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
    # Filters list tasks too, and a session config may hold a second cluster.
    clusters = 1 + ("cluster_def" in skeleton)
    task_lists = clusters + ("device_filters" in skeleton)
    check_task_count(len(_ADDRESS.findall(skeleton)) // clusters)
    check_task_count(max(skeleton.count("tasks"), len(_JOB.findall(skeleton))) // task_lists)


def _check_escapes(text: str) -> None:
    """Python's parser keeps an unknown escape as it is, where C++ refuses it."""
    if "\\" not in text:
        return
    strings = (found for found in _COMMENT_OR_STRING.finditer(text) if not found[0].startswith("#"))
    for string in strings:
        if _UNKNOWN_ESCAPE.search(string[0].replace("\\\\", "")):
            problem = f"{quote(string[0])} has an unknown escape. Write a backslash as two"
            raise syntax_error("protobuf text format", *line_and_column(text, string.start()), problem)


def _explain(error: Any, text: str) -> Exception:
    line, column = 1, 1
    if isinstance(error, text_format.ParseError):
        line, column = error.GetLine() or 1, error.GetColumn() or 1
    problem = re.sub(r"^\d+:\d+ : ", "", str(error))
    # protobuf repeats the whole line, which may be the whole file.
    problem = problem.removeprefix("'" + text.split("\n", line)[line - 1] + "': ")
    problem = printable(problem[:300])
    if placeholder := find_placeholder(text.split("\n", line)[line - 1][column - 1 : column + 250]):
        problem = f"{quote(placeholder[0])} is {NOT_FILLED_IN}"
    elif 'ServerDef" has no field named "job"' in problem:  # As TensorFlow prints a ClusterDef.
        problem += " Put the jobs inside cluster { }"
    elif unknown := _NO_SUCH_FIELD.search(problem):
        problem += did_you_mean(unknown[2], new(unknown[1]).DESCRIPTOR.fields_by_name)
    return syntax_error("protobuf text format", line, column, problem)


def _adopt(message: Message, twin: Message, report: Report) -> None:
    _inspect(twin, "", 1, report)
    report.raise_errors()
    message.ParseFromString(twin.SerializeToString())


def _inspect(twin: Message, pointer: str, depth: int, report: Report) -> None:
    """Finds what the parsers let through. Depth is counted as in JSON, so all formats share the limit."""
    if depth > MAX_DEPTH:
        raise too_deep(pointer)
    if twin.DESCRIPTOR.name == "ClusterDef":
        check_task_count(max(len(twin.job), sum(len(job.tasks) for job in twin.job)), pointer)
    for field, value in twin.ListFields():
        where = f"{pointer}/{field.name}"
        if not is_repeated(field):
            _inspect_value(field, value, where, depth, report)
            continue
        if depth == MAX_DEPTH:
            raise too_deep(where)
        check_value_count(len(value))
        items: Iterable[tuple[object, Any]] = enumerate(value)
        if values := map_value(field):
            for key, count in Counter(entry.key for entry in value).items():
                if count > 1:
                    repeated_key(report, where, key)
            field, items = values, ((entry.key, entry.value) for entry in value)
        if field.message_type or field.enum_type:
            for key, item in items:
                _inspect_value(field, item, child(where, key), depth + 1, report)


def _inspect_value(field: Field, value: Any, pointer: str, depth: int, report: Report) -> None:
    if field.message_type:
        _inspect(value, pointer, depth + 1, report)
    elif field.enum_type:
        try:
            read_value(field, value)
        except BadValue as fault:
            fault.report(report, pointer)
