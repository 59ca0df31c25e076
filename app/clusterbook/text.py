"""Small helpers for wording messages, and for showing users' text safely."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice


def printable(text: str) -> str:
    """Spells out control and invisible characters, which hide typos and can drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quote(value: object) -> str:
    """A value from the input, short and safe to show."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    text = str(value)
    text = printable(text if len(text) <= 120 else text[:117] + "...")
    return f'"{text}"' if isinstance(value, str) else text


def line_and_column(text: str, position: int) -> tuple[int, int]:
    """Both count from 1."""
    return text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(printable(name[:64]) for name in islice(names, most))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing when none is near."""
    by_folded = {choice.lower(): choice for choice in islice(choices, 200) if len(choice) < 100}
    nearest = difflib.get_close_matches(typed[:100].lower(), by_folded, n=1)
    return f" Did you mean {quote(by_folded[nearest[0]])}?" if nearest else ""


def runs(indices: list[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    found: list[tuple[int, int]] = []
    for index in indices:
        if found and found[-1][1] == index - 1:
            found[-1] = (found[-1][0], index)
        else:
            found.append((index, index))
    return found


def index_ranges(indices: list[int]) -> str:
    return listing([str(low) if low == high else f"{low} to {high}" for low, high in runs(indices)])
