"""From bytes to text, and from text to JSON values, before any schema is applied."""

import io
import json
from collections import Counter
from decimal import Decimal
from typing import Any

from clusterbook.errors import Invalid
from clusterbook.findings import Report, child, refusal
from clusterbook.text import quote
from clusterbook.wire.limits import MAX_BYTES, MAX_DEPTH, check_value_count, too_deep


def decode_text(data: bytes) -> str:
    try:
        return io.TextIOWrapper(
            io.BytesIO(data), json.detect_encoding(data)
        ).read()  # Any line end becomes LF.
    except UnicodeDecodeError as error:
        raise refusal(
            "encoding",
            "",
            f"The input is not UTF-8 or UTF-16 text (byte {error.start:,} cannot be read). "
            "Save it as UTF-8; if it is binary, give its format as protobuf or delimited.",
        ) from None


def syntax_error(language: str, line: int, column: int, problem: str) -> Invalid:
    return refusal(
        "syntax", "", f"Not valid {language} at line {line}, column {column}: {problem.rstrip('.')}.", line
    )


class _ObjectWithRepeats(dict[str, Any]):
    repeats: list[str]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        result = _ObjectWithRepeats(result)
        result.repeats = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return result


def load(text: str, report: Report) -> Any:
    """Parses JSON, reporting keys that repeat. Fractions come as Decimal, so that no digit is lost."""
    # Counting in the text is nearly free. Half the marks, since a key and its value bring one each.
    check_value_count(max(text.count(","), (text.count("{") + text.count("[")) // 2))
    try:
        value = json.loads(text, object_pairs_hook=_object, parse_float=Decimal, parse_constant=Decimal)
    except json.JSONDecodeError as error:
        rest = text[error.pos : error.pos + 20].partition("\n")[0]
        problem = (
            f"{error.msg.removesuffix(' at')}, at {quote(rest) if rest else 'the end'}"
            if text.strip()
            else "the input is empty"
        )
        raise syntax_error("JSON", error.lineno, error.colno, problem) from None
    except RecursionError:
        raise too_deep() from None
    except (ValueError, ArithmeticError):
        raise refusal("out_of_range", "", "The input has a number too long to read. Shorten it.") from None
    if isinstance(value, dict | list):
        _inspect(value, "", 1, report)
    return value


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
