"""A job's addresses as the lines that a person edits.

gpu[01-64]:2222       a host list: commas and spaces separate tasks, and the port defaults to 2222
100 = spare:2222      sets the index, and later lines count on from it
a:2222 | b:2222       one task's replicas
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from clusterbook.definition.importers.hostlist import content_lines, expand_line
from clusterbook.errors import Invalid
from clusterbook.text import runs
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.topology import Tasks

_INDEX = re.compile(r"\s*+(-?[0-9]{1,18})\s*+=")
_DIGITS = re.compile(r"([0-9]+)")
_SHORTEST_RANGE = 3
# What a range can be put into: no IPv6 brackets, no replicas, and nothing past a host list's own limits.
_RANGEABLE = re.compile(r"(?!.*[0-9]{18})[^\[,]{1,250}")


def read_addresses(text: str, already: int = 0) -> Tasks:
    """`already` is the number of tasks in other jobs, which count toward the limit."""
    tasks: Tasks = {}
    index = 0
    for number, line in content_lines(text):
        if given := _INDEX.match(line):
            index, line = int(given[1]), " " * given.end() + line[given.end() :]  # Keeps the columns true.
        addresses = _tasks_on(line, number, already + len(tasks))
        if given and not addresses:
            raise _fault(number, f"task {index} has no address")
        for address in addresses:
            if index in tasks:
                raise _fault(number, f"task {index} is given twice. Change or remove an index")
            if abs(index) >= 2**31:
                raise _fault(number, f"{index} is too large for a task's index")
            tasks[index] = address
            index += 1
    return tasks


def _tasks_on(line: str, number: int, already: int) -> list[str]:
    addresses: list[str] = []
    for part in line.split("|"):
        found = expand_line(part, number, already + len(addresses))
        if addresses and found:
            addresses[-1] += f",{found.pop(0)}"
        addresses += found
    return addresses


def _fault(line: int, problem: str) -> Invalid:
    return syntax_error("as a job's addresses", line, 1, problem)


def write_addresses(tasks: Tasks) -> str:
    """For tasks in order of index, whose addresses have passed the rules."""
    lines: list[str] = []
    for low, high in runs(list(tasks)):
        first, *rest = _compress([tasks[index] for index in range(low, high + 1)])
        lines += [f"{low} = {first}" if low else first, *rest]
    return "\n".join(lines)


def _compress(addresses: list[str]) -> Iterator[str]:
    position = 0
    while position < len(addresses):
        line, count = _range_at(addresses, position) or (addresses[position].replace(",", " | "), 1)
        yield line
        position += count


def _range_at(addresses: list[str], start: int) -> tuple[str, int] | None:
    """The range that starts there, and its length, if one number in the address counts up."""
    if start + _SHORTEST_RANGE > len(addresses) or not _RANGEABLE.fullmatch(addresses[start]):
        return None
    parts, following = _DIGITS.split(addresses[start]), _DIGITS.split(addresses[start + 1])
    at = next((at for at, pair in enumerate(zip(parts, following, strict=False)) if pair[0] != pair[1]), 0)
    if at % 2 == 0:
        return None
    before, low, after = "".join(parts[:at]), parts[at], "".join(parts[at + 1 :])

    def number(step: int) -> str:
        return str(int(low) + step).zfill(len(low))

    steps = range(len(addresses) - start)
    count = len(list(takewhile(lambda step: addresses[start + step] == before + number(step) + after, steps)))
    return (f"{before}[{low}-{number(count - 1)}]{after}", count) if count >= _SHORTEST_RANGE else None
