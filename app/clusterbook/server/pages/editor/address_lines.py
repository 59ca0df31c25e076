"""A job's addresses as the lines that a person edits.

Each line is as in a host list, and may start with an index: from `100 = spare:2222`, tasks count on.
"""

import re

from clusterbook.definition.host_ranges import content_lines, expand_line, fold
from clusterbook.errors import Invalid
from clusterbook.text import runs
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.topology import Tasks

_INDEX = re.compile(r"\s*+(-?[0-9]{1,18})\s*+=")


def read_addresses(text: str, already: int = 0) -> Tasks:
    """`already` is the number of tasks in other jobs, which count toward the limit."""
    tasks: Tasks = {}
    index = 0
    for number, line in content_lines(text):
        if given := _INDEX.match(line):
            index = int(given[1])
            line = " " * given.end() + line[given.end() :]  # Spaces keep an error's column true.
        addresses = expand_line(line, number, already + len(tasks))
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


def _fault(line: int, problem: str) -> Invalid:
    return syntax_error("as a job's addresses", line, 1, problem)


def write_addresses(tasks: Tasks) -> str:
    """For tasks in order of index, whose addresses have passed the rules."""
    lines: list[str] = []
    for low, high in runs(list(tasks)):
        first, *rest = fold([tasks[index] for index in range(low, high + 1)])
        lines += [f"{low} = {first}" if low else first, *rest]
    return "\n".join(lines)
