"""Addresses as people type them, with Slurm's ranges: read, and folded back.

gpu[01-64,70]:2222     commas and spaces separate tasks, and the port defaults to 2222
a[1-2] | b[1-2]        two tasks, each with two replicas
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product

from clusterbook.text import plural, quote
from clusterbook.wire.addresses import is_open, join_replicas, split_replicas
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import check_task_count, check_value_count
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder

DEFAULT_PORT = 2222
_LONGEST_PATTERN = 300
_SHORTEST_RANGE = 3

_PATTERN = r"(?:\[[^\[\]]*+\]|[^\s,;|])++"
PLAIN_HOST = re.compile(r"[A-Za-z0-9][\w.:-]*+")  # One entry, with no range.
_TOKEN = re.compile(rf"{_PATTERN}|\|")
# Brackets with a colon inside hold an IPv6 host, not a range.
_RANGE_GROUP = re.compile(r"\[([^\[\]:]*+)\]")
_RANGE = re.compile(r"\s*+([0-9]{1,18})\s*+(?:-\s*+([0-9]{1,18})\s*+)?")
_DIGITS = re.compile(r"([0-9]+)")
# No IPv6 brackets, no replicas, and nothing past the limits of reading.
_FOLDABLE = re.compile(r"(?!.*[0-9]{18})[^\[,]{1,250}")


class BadEntry(Exception):
    """Says what is wrong with the entry that starts at `column`."""

    def __init__(self, column: int, problem: str) -> None:
        super().__init__(problem)
        self.column = column


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that holds more than spaces and a comment, with its number."""
    check_value_count(text.count("\n") + text.count(","))
    for number, line in enumerate(text.splitlines(), start=1):
        line = line.partition("#")[0].rstrip()
        if line:
            yield number, line


def expand_line(line: str, number: int, already: int) -> list[str]:
    """As `expand`, for the line of a text that has that number."""
    try:
        return expand(line, already)
    except BadEntry as fault:
        raise syntax_error("as a host list", number, fault.column, str(fault)) from None


def expand(line: str, already: int = 0, port: int = DEFAULT_PORT) -> list[str]:
    """Each task's address. With those `already` read, too many are refused before they are made."""
    if PLAIN_HOST.fullmatch(line):  # Most lines are, and this is much quicker.
        check_task_count(already + 1)
        return [_with_port(line, port)]
    if placeholder := find_placeholder(line):
        raise BadEntry(placeholder.start() + 1, f"{quote(placeholder[0])} is {NOT_FILLED_IN}")
    tasks: list[str] = []
    for patterns in entries_on(line):
        replicas: list[list[str]] = []
        for pattern in patterns:
            addresses = [_with_port(host, port) for host in _hosts(pattern, already)]
            already += len(addresses)
            if replicas and len(addresses) != len(replicas[0]):
                raise BadEntry(
                    pattern.start() + 1,
                    f"{quote(pattern[0])} has {plural(len(addresses), 'host')} and {quote(patterns[0][0])} "
                    f"has {len(replicas[0]):,}, so they cannot be paired as replicas. "
                    'Put as many on each side of the "|"',
                )
            replicas.append(addresses)
        tasks += map(join_replicas, zip(*replicas, strict=True))
    return tasks


def entries_on(line: str) -> Iterator[list[re.Match[str]]]:
    """The patterns on a line, with those that a bar joins kept together."""
    entry: list[re.Match[str]] = []
    bar: re.Match[str] | None = None
    for token in _TOKEN.finditer(line):
        if token[0] == "|":
            if bar or not entry:
                raise _lone_bar(token)
            bar = token
            continue
        if entry and not bar:
            yield entry
            entry = []
        entry.append(token)
        check_task_count(len(entry))
        bar = None
    if bar:
        raise _lone_bar(bar)
    if entry:
        yield entry


def _lone_bar(bar: re.Match[str]) -> BadEntry:
    return BadEntry(bar.start() + 1, '"|" joins the replicas of one task, so it needs a host on each side')


def _with_port(host: str, port: int) -> str:
    has_port = ":" in host and not host.endswith("]")
    return host if has_port or is_open(host) else f"{host}:{port}"


def _hosts(pattern: re.Match[str], already: int) -> list[str]:
    try:
        return _multiply_out(pattern[0], already)
    except ValueError as problem:
        raise BadEntry(pattern.start() + 1, f"{quote(pattern[0])} {problem}") from None


def _multiply_out(pattern: str, already: int) -> list[str]:
    if pattern.count("[") != pattern.count("]"):
        raise ValueError("has a bracket without its partner")
    parts = _RANGE_GROUP.split(pattern)
    literals, bracketed = parts[::2], parts[1::2]
    if not bracketed:
        check_task_count(already + 1)
        return [pattern]
    if sum(map(len, literals)) + 18 * len(bracketed) > _LONGEST_PATTERN:
        raise ValueError("is longer than any host name")
    groups = [[_read_range(text) for text in group.split(",")] for group in bracketed]
    check_task_count(already + math.prod(sum(len(numbers) for numbers, _ in group) for group in groups))
    choices = [[part] for part in parts]
    choices[1::2] = [[str(n).zfill(width) for numbers, width in group for n in numbers] for group in groups]
    return list(map("".join, product(*choices)))


def _read_range(text: str) -> tuple[range, int]:
    """The numbers, and the width that Slurm pads them to: that of the first."""
    bounds = _RANGE.fullmatch(text)
    if not bounds:
        raise ValueError(f"has {quote(text)} in brackets, where a number or a range such as 01-16 belongs")
    low, high = int(bounds[1]), int(bounds[2] or bounds[1])
    if low > high:
        raise ValueError(f"has the range {quote(text)}, which runs backwards. Put the lower number first")
    return range(low, high + 1), len(bounds[1])


def fold(addresses: Sequence[str]) -> list[str]:
    """Entries that `expand` reads as these addresses, which have passed the rules."""
    entries = []
    position = 0
    while position < len(addresses):
        alone = " | ".join(split_replicas(addresses[position]))
        entry, count = _range_at(addresses, position) or (alone, 1)
        entries.append(entry)
        position += count
    return entries


def _range_at(addresses: Sequence[str], start: int) -> tuple[str, int] | None:
    """The range that starts there, and its length, if one number in the address counts up."""
    if start + _SHORTEST_RANGE > len(addresses) or not _FOLDABLE.fullmatch(addresses[start]):
        return None
    # Text and numbers take turns in these, so numbers are at the odd positions.
    parts, next_parts = _DIGITS.split(addresses[start]), _DIGITS.split(addresses[start + 1])
    differing = [at for at, (one, other) in enumerate(zip(parts, next_parts, strict=False)) if one != other]
    if not differing or differing[0] % 2 == 0:
        return None
    at = differing[0]
    before, low, after = "".join(parts[:at]), parts[at], "".join(parts[at + 1 :])

    def number(step: int) -> str:
        return str(int(low) + step).zfill(len(low))

    count = 1
    while start + count < len(addresses) and addresses[start + count] == before + number(count) + after:
        count += 1
    return (f"{before}[{low}-{number(count - 1)}]{after}", count) if count >= _SHORTEST_RANGE else None
