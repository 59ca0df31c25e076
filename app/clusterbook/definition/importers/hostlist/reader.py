"""Host lists, with Slurm's ranges. Whatever may be another kind of list is refused, not guessed at."""

import re
from typing import NamedTuple

from clusterbook.definition.host_ranges import PLAIN_HOST, content_lines, entries_on, expand_line
from clusterbook.definition.importers.hostlist.look_alikes import (
    ONE_HOST_A_LINE,
    PORT_RANGE,
    why_line_is_no_hosts,
    why_word_is_no_host,
)
from clusterbook.definition.importers.hostlist.table import SPREADSHEET_ERROR, read_table
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.text import line_and_column, quote
from clusterbook.wire.json_syntax import UNREADABLE, decode_loosely, not_unicode, syntax_error
from clusterbook.wire.limits import MAX_TASKS, check_task_count, check_value_count
from clusterbook.wire.placeholders import find_placeholder
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Topology, add_job

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .ods, and .xls
_QUOTED_ENTRY = re.compile(r'"([^"\s]*+)"')
_OPEN_OR_WITH_PORT = re.compile(r"\*|.*:[0-9\[]")


class _Line(NamedTuple):
    number: int
    text: str
    entries: list[str]


def read_hostlist(data: bytes, report: Report) -> Message:
    if data.startswith(WORKBOOK_STARTS):
        raise refusal("encoding", "", "The input is a workbook or an archive. Save the table as CSV.")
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
    if text.startswith("#!/"):
        raise _fault(1, text.partition("\n")[0], "starts a script, which has no TF_CONFIG or ClusterSpec")
    if error := re.search(f"^{SPREADSHEET_ERROR}", text, re.MULTILINE):
        number, _ = line_and_column(text, error.start())
        raise _fault(number, error[0], "is a spreadsheet's error, where a host belongs. Mend that cell")
    addresses: list[str] = []
    lines: list[_Line] = []
    for number, line in content_lines(text):
        unquoted = _QUOTED_ENTRY.sub(r" \1 ", line) if '"' in line else line
        if entries := _checked_entries(number, line.strip(), unquoted):
            lines.append(_Line(number, line.strip(), entries))
        addresses += expand_line(unquoted, number, len(addresses))
    _check_is_no_table(lines)
    _check_first_word(lines)
    _check_repeats(lines)
    return addresses


def _fault(line: int, text: str, problem: str, column: int = 1) -> Invalid:
    return syntax_error("as a host list", line, column, f"{quote(text)} {problem}")


def _checked_entries(number: int, line: str, unquoted: str) -> list[str]:
    if PLAIN_HOST.fullmatch(line) and not why_word_is_no_host(line) and not line.endswith(":"):
        return [line]  # As on most lines, which this keeps quick.
    check_task_count(len(line.split(maxsplit=2 * MAX_TASKS + 1)) // 2)  # Every other word may be a "|".
    if find_placeholder(line):
        return []  # `expand_line` names it.
    if problem := why_line_is_no_hosts(line):
        raise _fault(number, line, problem)
    entries = []
    for entry, *_ in entries_on(unquoted):
        if problem := why_word_is_no_host(entry[0]):
            raise _fault(number, entry[0], problem, entry.start() + 1)
        entries.append(entry[0])
        check_task_count(len(entries))
    return entries


def _check_is_no_table(lines: list[_Line]) -> None:
    """Among several lines, one with several words is taken for hosts only if that is beyond doubt."""
    crowded = [line for line in lines if len(line.entries) > 1]
    for line in crowded:
        may_be_row = len(lines) > 1 or "\t" in line.text
        if may_be_row and not _is_plainly_hosts(line, is_only_such_line=len(crowded) == 1):
            raise _fault(line.number, line.text, f"may be a title, or a row of a table. {ONE_HOST_A_LINE}")


def _is_plainly_hosts(line: _Line, is_only_such_line: bool) -> bool:
    if all(map(_OPEN_OR_WITH_PORT.match, line.entries)):
        return True
    stems = {re.sub(r"\[[^\]]*+\]|[0-9]+", "", entry) for entry in line.entries}
    if len(stems) == 1 and any(map(str.isalpha, stems.pop())):  # Numbered alike, as gpu1 and gpu2.
        return True
    if "," not in line.text:
        return False
    are_ranges = all("[" in entry for entry in line.entries)
    return are_ranges or (is_only_such_line and all(re.search(r"[.\[:]", entry) for entry in line.entries))


def _check_first_word(lines: list[_Line]) -> None:
    """A heading in another language, or a command's message, shows itself only by its capital letter."""
    words = [entry for line in lines for entry in line.entries]
    if len(words) > 1 and words[0].isalpha() and [word for word in words if word[0].isupper()] == words[:1]:
        problem = (
            'may start a heading or a message. Head a column "host", or give this a port if it is a host'
        )
        raise _fault(lines[0].number, words[0], problem)


def _check_repeats(lines: list[_Line]) -> None:
    seen: set[str] = set()
    for line in lines:
        for entry in line.entries:
            if entry in seen and not _OPEN_OR_WITH_PORT.match(entry):
                problem = f"is listed again, as a node file does for each of its slots. {PORT_RANGE}"
                raise _fault(line.number, entry, problem)
            seen.add(entry)
