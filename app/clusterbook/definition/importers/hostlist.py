"""Host lists with Slurm's ranges, such as `gpu[01-64,70]`."""

import math
import re
from collections.abc import Iterator
from itertools import product

from clusterbook.findings import Report
from clusterbook.text import quote
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import check_task_count, check_value_count

DEFAULT_PORT = 2222
_LONGEST_PATTERN = 300
_ENTRY = re.compile(r"(?:\[[^\[\]]*+\]|[^\s,;])++")
# Brackets with a colon inside hold an IPv6 host, not a range.
_RANGE_GROUP = re.compile(r"\[([^\[\]:]*+)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")
_IP, _NAME = r"[0-9]++(?:\.[0-9]++){3}", r"[A-Za-z][\w.-]*+"
_SLOT_COUNT = re.compile(r":[0-9]{1,2}$")
_COLUMNS = re.compile(r"\s*+[^\s,;\[]++\s++[^\s,;]")
# Lines of other kinds of file, each of which would read as one host too many.
_LOOK_ALIKES = {
    re.compile(r"\s*+(chief|workers?|ps|evaluator):?(?:\s++\S|(?<=:)$)"): (
        "looks like a job's name, but a host list has only workers. Use a ClusterSpec for jobs"
    ),
    re.compile(r"\s*+(hosts?|hostnames?|nodes|nodelist|name|address|addresses|null)$", re.IGNORECASE): (
        "looks like a heading, or a failed command's output. Remove it, or give it a port if it is a host"
    ),
    re.compile(rf"\s*+({_IP}\s++{_NAME}|{_NAME}\s++{_IP})(?!\S)"): (
        "looks like one machine, as in /etc/hosts. Keep one name, or put a comma between two machines"
    ),
    re.compile(r"\s*+(\S++\s++\w++=\S*+)"): "has a setting, as in an MPI hostfile. Keep only the host",
}


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that holds more than spaces and a comment, with its number."""
    check_value_count(text.count("\n") + text.count(","))
    for number, line in enumerate(text.splitlines(), start=1):
        line = line.partition("#")[0].rstrip()
        if line:
            yield number, line


def read_hostlist(text: str, report: Report) -> list[str]:
    addresses: list[str] = []
    lines_with_columns = []
    for number, line in content_lines(text):
        for pattern, reading in _LOOK_ALIKES.items():
            if found := pattern.match(line):
                raise syntax_error(
                    "as a host list", number, found.start(1) + 1, f"{quote(found[1])} {reading}"
                )
        if _COLUMNS.match(line):
            lines_with_columns.append(line)
        addresses += expand_line(line, number, len(addresses))
    if len(lines_with_columns) > 1:
        report.warning(
            "hostlist_doubtful",
            "/cluster",
            f"Every word of a line such as {quote(lines_with_columns[0])} became a task. "
            "If this is a table, keep only its column of hosts.",
        )
    if low := next((address for address in addresses if _SLOT_COUNT.search(address)), None):
        report.warning(
            "hostlist_doubtful",
            "/cluster",
            f"The number in {quote(low)} is read as a port. If it is a count of slots, as in an MPICH "
            "machinefile, write a range of ports instead, such as host:[2222-2225].",
        )
    return addresses


def expand_line(line: str, number: int, already: int) -> list[str]:
    """The addresses on one line, refused by their count, with those `already` read, before they are made."""
    addresses: list[str] = []
    for entry in _ENTRY.finditer(line):
        try:
            hosts = _expand(entry[0], already + len(addresses))
        except ValueError as error:
            raise syntax_error(
                "as a host list", number, entry.start() + 1, f"{quote(entry[0])} {error}"
            ) from None
        has_port = ":" in hosts[0] and not hosts[0].endswith("]")
        addresses += hosts if has_port else [f"{host}:{DEFAULT_PORT}" for host in hosts]
    return addresses


def _expand(pattern: str, already: int) -> list[str]:
    if "[" not in pattern and "]" not in pattern:
        check_task_count(already + 1)
        return [pattern]
    if pattern.count("[") != pattern.count("]"):
        raise ValueError("has a bracket without its partner")
    parts = _RANGE_GROUP.split(pattern)
    if sum(map(len, parts[::2])) + 18 * len(parts[1::2]) > _LONGEST_PATTERN:
        raise ValueError("is longer than any host name")
    groups = [[_read_range(text) for text in group.split(",")] for group in parts[1::2]]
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
