"""Single values of proto3 JSON, in both directions."""

import base64
import math
import re
import struct
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Type

from clusterbook.findings import Report
from clusterbook.text import did_you_mean, listing, quote
from clusterbook.wire.limits import MAX_INDEX
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder
from clusterbook.wire.schema import Field

_INTEGER_RANGES = {
    Type.TYPE_INT32: (-(2**31), 2**31 - 1),
    Type.TYPE_INT64: (-(2**63), 2**63 - 1),
    Type.TYPE_UINT32: (0, 2**32 - 1),
    Type.TYPE_UINT64: (0, 2**64 - 1),
}
_NUMBER = re.compile(r"-?[0-9]{1,400}(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,6})?")
_INTEGER_KEY = re.compile(r"0|-?[1-9][0-9]{0,19}")
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class BadValue(Exception):
    """Raised with a finding's code and message, for a caller that knows the pointer."""

    def report(self, report: Report, pointer: str) -> None:
        code, message = self.args
        report.error(code, pointer, message)


def read_value(field: Field, value: object) -> Any:
    match field.type:
        case Type.TYPE_STRING:
            return read_text(value)
        case Type.TYPE_BOOL:
            if not isinstance(value, bool):
                raise wrong_type("true or false", value)
            return value
        case Type.TYPE_BYTES:
            return _read_bytes(value)
        case Type.TYPE_ENUM:
            return _read_enum(field, value)
        case Type.TYPE_FLOAT | Type.TYPE_DOUBLE:
            return _read_float(field, value)
    return _read_integer(field, value)


def read_key(field: Field, key: str) -> str | int:
    if field.type == Type.TYPE_STRING:
        return read_text(key)
    if not _INTEGER_KEY.fullmatch(key):
        raise BadValue(
            "bad_key", f'The key {quote(key)} is not a plain whole number. Write it like "0" or "12".'
        )
    return _read_integer(field, int(key))


def read_index(job: str, key: str) -> int:
    """A task's index as people write it, which is laxer than proto3 JSON's keys."""
    if not re.fullmatch(r"\s*+-?[0-9]{1,10}\s*+", key) or abs(int(key)) > MAX_INDEX:
        raise BadValue(
            "bad_key", f'{quote(key)} in job {quote(job)} is not a task index. Write it like "0" or "12".'
        )
    return int(key)


def wrong_type(expected: str, value: object) -> BadValue:
    cause = f", {NOT_FILLED_IN}" if isinstance(value, str) and find_placeholder(value) else ""
    return BadValue("wrong_type", f"Expected {expected}, but found {quote(value)}{cause}.")


def read_text(value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type("text in quotes", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise BadValue("encoding", f"{quote(value)} has half of a surrogate pair. Remove it.") from None
    return value


def _read_number(value: object, expected: str) -> int | Decimal:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return Decimal(value)
    if type(value) is int or (isinstance(value, Decimal) and value.is_finite()):
        return value
    raise wrong_type(expected, value)


def _read_integer(field: Field, value: object) -> int:
    number = _read_number(value, "a whole number")
    low, high = _INTEGER_RANGES[field.type]
    if not low <= number <= high:
        raise BadValue("out_of_range", f"{quote(value)} does not fit. Use a number from {low:,} to {high:,}.")
    if number != int(number):
        raise wrong_type("a whole number", value)
    return int(number)


def _read_float(field: Field, value: object) -> float:
    if isinstance(value, str) and value in _NOT_FINITE:
        return _NOT_FINITE[value]
    number = float(Decimal(_read_number(value, "a number")))
    if field.type == Type.TYPE_FLOAT:
        number = _single_precision(number)
    if math.isinf(number):
        raise BadValue("out_of_range", f"{quote(value)} is too large for this field. Use a smaller number.")
    return number


def _single_precision(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.inf


def _read_bytes(value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type("base64 text", value)
    digits = value.rstrip("=").replace("-", "+").replace("_", "/")  # Either alphabet will do.
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise BadValue("bad_base64", f"{quote(value)} is not base64. Encode the bytes as base64.") from None


def _read_enum(field: Field, value: object) -> int:
    enum = field.enum_type
    if isinstance(value, str) and value.isascii() and value in list(enum.values_by_name):
        return int(enum.values_by_name[value].number)
    if type(value) is int and value in list(enum.values_by_number):
        return value
    names = list(enum.values_by_name)
    hint = did_you_mean(value, names) if isinstance(value, str) else ""
    raise BadValue("bad_enum", f"{quote(value)} is not a {enum.name}.{hint} Use one of {listing(names)}.")


def write_value(field: Field, value: Any) -> Any:
    match field.type:
        case Type.TYPE_INT64 | Type.TYPE_UINT64:
            return str(value)
        case Type.TYPE_BYTES:
            return base64.b64encode(value).decode()
        case Type.TYPE_ENUM:
            return field.enum_type.values_by_number[value].name
        case Type.TYPE_FLOAT | Type.TYPE_DOUBLE if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case Type.TYPE_FLOAT:
            # 0.1, and not the 0.10000000149011612 that single precision makes of it.
            shortened = (float(f"{value:.{digits}g}") for digits in range(6, 10))
            return next(short for short in shortened if _single_precision(short) == value)
    return value
