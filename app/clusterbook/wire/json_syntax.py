"""From bytes to text, and from text to JSON values, before any schema is applied."""

import io
import json
import re
from collections import Counter
from decimal import Decimal
from typing import Any

from clusterbook.errors import Invalid
from clusterbook.findings import Report, child, refusal
from clusterbook.text import line_and_column, quote
from clusterbook.wire.limits import MAX_BYTES, MAX_DEPTH, check_value_count, too_deep
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder

UNREADABLE = "\ufffd"


def decode_text(data: bytes) -> str:
    try:
        return _decode(data, errors="strict")
    except UnicodeDecodeError:
        raise not_unicode(decode_loosely(data), "input") from None


def decode_loosely(data: bytes) -> str:
    """With UNREADABLE for each byte that is not text."""
    return _decode(data, errors="replace")


def _decode(data: bytes, errors: str) -> str:
    """Any line end becomes LF."""
    with io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors) as stream:
        return stream.read()


def not_unicode(loose_text: str, what: str) -> Invalid:
    line, column = line_and_column(loose_text, loose_text.index(UNREADABLE))
    remedy = (
        "It looks binary: give its format as protobuf or delimited"
        if re.search(r"[\x00-\x08\x0e-\x1a]", loose_text)
        else "It may be in a Windows code page: save it as UTF-8"
    )
    message = f"The {what} is not UTF-8 or UTF-16 text, at line {line}, column {column}. {remedy}."
    return refusal("encoding", "", message, line)


def syntax_error(language: str, line: int, column: int, problem: str) -> Invalid:
    sentence = problem if problem.endswith("?") else problem.rstrip(".") + "."
    return refusal("syntax", "", f"Not valid {language} at line {line}, column {column}: {sentence}", line)


class _ObjectWithRepeats(dict[str, Any]):
    repeats: list[str]


def object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict that remembers which keys were repeated, for `check_keys_and_depth`."""
    result = dict(pairs)
    if len(result) < len(pairs):
        result = _ObjectWithRepeats(result)
        result.repeats = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return result


def load(text: str, report: Report) -> Any:
    """Parses JSON, reporting keys that repeat. Fractions come as Decimal, so that no digit is lost."""
    # Estimated from the punctuation, so that too large an input is refused before it is parsed.
    check_value_count(max(text.count(","), (text.count("{") + text.count("[")) // 2))
    try:
        value = json.loads(text, object_pairs_hook=object_of, parse_float=Decimal, parse_constant=Decimal)
    except json.JSONDecodeError as error:
        raise syntax_error("JSON", error.lineno, error.colno, _explain(error, text)) from None
    except RecursionError:
        raise too_deep() from None
    except (ValueError, ArithmeticError):
        raise refusal("out_of_range", "", "The input has a number too long to read. Shorten it.") from None
    check_keys_and_depth(value, report)
    return value


def _explain(error: json.JSONDecodeError, text: str) -> str:
    if not text.strip():
        return "the input is empty"
    before = text[max(0, error.pos - 3) : error.pos]
    rest = text[error.pos : error.pos + 250].partition("\n")[0]
    placeholder = find_placeholder(before + rest)
    if placeholder and placeholder.start() <= len(before) + 2:  # It may follow a shell's quotes.
        return f"{quote(placeholder[0])} is {NOT_FILLED_IN}"
    if not text[error.pos :].strip():
        return "it ends before all its brackets are closed, so it may be cut short"
    problem = f"{error.msg.removesuffix(' at')}, at {quote(rest[:20])}"
    if error.msg.startswith("Expecting property name") and rest[:1].isalpha():
        return f"{problem}. If a shell took the quotes out, put the whole value in single quotes"
    return problem


def check_keys_and_depth(value: object, report: Report) -> None:
    if isinstance(value, dict | list):
        _inspect(value, "", 1, report)


def dump(value: object) -> bytes:
    """Indented, unless that would make it too large to read back."""
    compact = json.dumps(value, separators=(",", ":"))
    indented = json.dumps(value, indent=2) if len(compact) < MAX_BYTES else compact
    return (indented if len(indented) < MAX_BYTES else compact).encode() + b"\n"


def _inspect(value: dict[str, Any] | list[Any], pointer: str, depth: int, report: Report) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(pointer)
    if isinstance(value, _ObjectWithRepeats):
        for key in value.repeats:
            repeated_key(report, pointer, key)
    containers = (dict, list)
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, containers) and (item or depth == MAX_DEPTH):
            _inspect(item, child(pointer, step), depth + 1, report)


def repeated_key(report: Report, pointer: str, key: object) -> None:
    report.error(
        "duplicate_key",
        child(pointer, key),
        f"The key {quote(key)} is given twice, and one would overwrite the other. Remove or change one.",
    )
