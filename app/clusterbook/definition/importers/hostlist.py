"""Host lists with Slurm's ranges, such as `gpu[01-64,70]`."""

import re

from clusterbook.definition.host_ranges import content_lines as content_lines
from clusterbook.definition.host_ranges import expand_line as expand_line
from clusterbook.findings import Report
from clusterbook.text import quote
from clusterbook.wire.json_syntax import syntax_error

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
