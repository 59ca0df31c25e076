"""Host lists, with Slurm's ranges. Whatever may be another kind of list is refused, not guessed at."""

import re

from clusterbook.definition.host_ranges import content_lines as content_lines
from clusterbook.definition.host_ranges import entries_on
from clusterbook.definition.host_ranges import expand_line as expand_line
from clusterbook.definition.importers.host_table import read_table
from clusterbook.definition.importers.table_columns import MAYBE_HOSTS
from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.text import quote
from clusterbook.wire.json_syntax import UNREADABLE, decode_loosely, not_unicode, syntax_error
from clusterbook.wire.limits import check_task_count, check_value_count
from clusterbook.wire.placeholders import find_placeholder
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Topology, add_job

_IP = r"[0-9]++(?:\.[0-9]++){3}"
_NAME = r"[A-Za-z][\w.-]*+"
_ONE_HOST_A_LINE = 'Put one host on each line, or add a heading that names the columns, such as "host,port"'
_PORT_RANGE = "For several tasks on a host, write a range of ports, such as host:[2222-2225]"

# Lines of other kinds of file, and what to say of each.
_OTHER_LINES = {
    r"(?:chief|workers?|ps|evaluator)(?::?\s++\S.*|:)|(?i:workers)": (
        "starts with a job's name, but a host list has only workers. "
        'For jobs, use a manifest, or a table with the heading "job,host"'
    ),
    r"(?:NodeName|NodeList|JobId|PartitionName)=.*": (
        "is a setting of Slurm's. Give only the nodes, as `scontrol show hostnames` prints them"
    ),
    r".*\bansible_\w++=.*|\[[A-Za-z_][\w-]*+(?::vars|:children)?\]": (
        "is from an Ansible inventory, whose groups and variables are not read. Keep only the hosts"
    ),
    r".*\b(?:slots|cpu|max[_-]slots)\s*+=.*": (
        f"has a count of slots, as in an MPI hostfile, which could mean one task or several. {_PORT_RANGE}"
    ),
    r".*=.*": "has a setting or an assignment. Keep only the hosts",
    r"-\s.*|---|\[\s*+[\"'].*": "is a list in YAML or JSON. Keep only the hosts, one on each line",
    rf"{_IP}[\s,;]++{_NAME}(?:\s.*)?|{_NAME}[\s,;]++{_IP}(?:\s.*)?": (
        "looks like one machine, as in /etc/hosts. Keep one of its names, or put two machines on two lines"
    ),
}
# Words that would each read as one host too many, or with a wrong port.
_OTHER_ENTRIES = {
    r"[0-9]++": f"is a number, perhaps a port or a count of slots, and not a host. {_ONE_HOST_A_LINE}",
    r"(?:[^:\[]|\[[^:\]]*+\])++:(?!(?:22|443)$)[1-9][0-9]{0,2}(?::.*)?": (
        f"seems to end in a count of slots, as in an MPI machinefile, and not in a port. {_PORT_RANGE}"
    ),
    r"[\w.-]++\[[0-9]++:[0-9]++\].*|[\w.-]*+\{[0-9]++\.\.[0-9]++\}.*": (
        "has a range as Ansible or a shell writes it. Write it as Slurm does, like gpu[01-16]"
    ),
    rf"(?i:{'|'.join(sorted(MAYBE_HOSTS))}|hosts?|hostnames?|nodes|nodelist|name|address|ip|port|total)": (
        "looks like a heading, but no column of hosts was found under it. "
        'Head that column "host", or give this a port if it is a host'
    ),
    r"(?i:null|\(null\)|none|nan|n/a|idle|alloc|allocated|mix|mixed|drain|drained|down|up|ready|notready)": (
        "looks like a state, or a failed command's output. Remove it, or give it a port if it is a host"
    ),
}


def _any_of(patterns: dict[str, str]) -> re.Pattern[str]:
    return re.compile("|".join(f"({pattern})" for pattern in patterns))


_OTHER_LINE, _OTHER_ENTRY = _any_of(_OTHER_LINES), _any_of(_OTHER_ENTRIES)
_QUOTED_ENTRY = re.compile(r'"([^"\s]*+)"')
_EXPLICIT = re.compile(r"\*.*|.*(?::[0-9]{4,5}|\]).*")


def read_hostlist(data: bytes, report: Report) -> Message:
    # Hosts are ASCII, so a code page matters only to comments and to columns that are passed over.
    text = decode_loosely(data)
    check_value_count(sum(map(text.count, "\n,;\t|")))
    jobs = read_table(text) or {"worker": dict(enumerate(_read_list(text)))}
    if UNREADABLE in text:
        _check_unreadable_is_unused(text, jobs, report)
    server_def = new("ServerDef")
    for name in sorted(jobs):
        add_job(server_def, name, jobs[name])
    return server_def


def _check_unreadable_is_unused(text: str, jobs: Topology, report: Report) -> None:
    if any(UNREADABLE in name + "".join(tasks.values()) for name, tasks in jobs.items()):
        raise not_unicode(text, "host list")
    report.warning(
        "encoding",
        "",
        "The host list is not UTF-8, and may be in a Windows code page. That affects none of its hosts.",
    )


def _read_list(text: str) -> list[str]:
    addresses: list[str] = []
    lines: list[tuple[int, list[str], str]] = []
    for number, line in content_lines(text):
        if not find_placeholder(line):  # Which `expand_line` names.
            _check_line(number, line.strip())
            line = _QUOTED_ENTRY.sub(r" \1 ", line)
            if entries := _checked_entries(number, line):
                lines.append((number, entries, line.strip()))
        addresses += expand_line(line, number, len(addresses))
    _check_is_no_table(lines)
    _check_first_is_no_heading(lines)
    _check_repeats(lines)
    return addresses


def _fault(line: int, text: str, problem: str, column: int = 1) -> Invalid:
    return syntax_error("as a host list", line, column, f"{quote(text)} {problem}")


def _check_line(number: int, line: str) -> None:
    if (found := _OTHER_LINE.fullmatch(line)) and found.lastindex:
        raise _fault(number, line, list(_OTHER_LINES.values())[found.lastindex - 1])
    if "|" in line:
        raise _fault(number, line, f"may be a row of a table. {_ONE_HOST_A_LINE}")


def _checked_entries(number: int, line: str) -> list[str]:
    entries = []
    for (entry,) in entries_on(line):
        if (found := _OTHER_ENTRY.fullmatch(entry[0])) and found.lastindex:
            problem = list(_OTHER_ENTRIES.values())[found.lastindex - 1]
            raise _fault(number, entry[0], problem, entry.start() + 1)
        entries.append(entry[0])
        check_task_count(len(entries))
    return entries


def _check_is_no_table(lines: list[tuple[int, list[str], str]]) -> None:
    """Among several lines, one with several words is taken for hosts only if that is beyond doubt."""
    crowded = [line for line in lines if len(line[1]) > 1]
    for number, entries, text in crowded if len(lines) > 1 else ():
        stems = {re.sub(r"\[[^\]]*+\]|[0-9]+", "", entry) for entry in entries}
        are_numbered_alike = len(stems) == 1 and any(map(str.isalpha, stems.pop()))
        are_full_names = len(crowded) == 1 and "," in text and all("." in entry for entry in entries)
        if not (are_numbered_alike or are_full_names or all(map(_EXPLICIT.fullmatch, entries))):
            raise _fault(number, text, f"may be a title, or a row of a table. {_ONE_HOST_A_LINE}")


def _check_first_is_no_heading(lines: list[tuple[int, list[str], str]]) -> None:
    if len(lines) > 1:
        number, [first, *_], _ = lines[0]
        if first.isalpha() and first[0].isupper() and not any(text[0].isupper() for *_, text in lines[1:]):
            raise _fault(number, first, 'may be a heading. Call it "host", or give it a port if it is a host')


def _check_repeats(lines: list[tuple[int, list[str], str]]) -> None:
    seen: set[str] = set()
    for number, entries, _ in lines:
        for entry in entries:
            if entry in seen and not _EXPLICIT.fullmatch(entry):
                raise _fault(
                    number,
                    entry,
                    f"is listed again, as a node file does for each of its slots. {_PORT_RANGE}",
                )
            seen.add(entry)
