"""Reads environment variables. One that is blank counts as not set."""

import os
import re

from clusterbook.errors import Invalid
from clusterbook.text import quote


def text(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def number(variable: str) -> int | None:
    given = text(variable)
    if given is None:
        return None
    parsed = whole_number(given)
    if parsed is None:
        raise Invalid(f"{variable} is {quote(given)}. Set it to a whole number, 0 or more.")
    return parsed


def numbers(variable: str) -> list[int]:
    """All those in a list, whatever separates them."""
    return [int(digits) for digits in re.findall("[0-9]{1,18}", text(variable) or "")]


def whole_number(given: str) -> int | None:
    return int(given) if re.fullmatch("[0-9]{1,18}", given) else None
