"""A table of hosts whose heading names its columns, as a spreadsheet saves it."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator

from clusterbook.definition.host_ranges import DEFAULT_PORT, BadEntry, expand
from clusterbook.definition.importers.hostlist.columns import (
    Columns,
    Row,
    is_heading,
    looks_like_host,
    table_fault,
)
from clusterbook.definition.importers.hostlist.look_alikes import why_word_is_no_host
from clusterbook.definition.names import ROLES
from clusterbook.text import quote
from clusterbook.wire.json_scalars import BadValue, read_index
from clusterbook.wire.limits import MAX_INDEX
from clusterbook.wire.topology import Topology

_SPACES = " "  # As a delimiter, any run of them.
_DELIMITERS = ("\t", ";", ",", "|")
_LINES_SEARCHED = 30
_LONGEST_HEADING = 10_000
SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]{3,7}[!?])"  # Such as #REF!, which starts no comment.
# "#" may also head a column of row numbers.
_COMMENT = re.compile(rf"\s*+(?!{SPREADSHEET_ERROR})#(?![\t;,|])")
_RULE = re.compile(r"[\s|+:=-]*+")
_GROUPED_DIGITS = re.compile(r"([0-9]{1,2})[,.'\u2019\s]([0-9]{3})")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,10})(?:[.,]0{1,2})?")
_SUMMARY_WORDS = ("total", "totals", "sum", "subtotal", "count")


def read_table(text: str) -> Topology | None:
    """None if no line near the top is a heading that names a column of hosts."""
    lines = text.split("\n")
    for position, line in enumerate(lines[:_LINES_SEARCHED]):
        if len(line) > _LONGEST_HEADING or _COMMENT.match(line):
            continue
        # A heading of one column has no delimiter, and then a comma in a row separates hosts.
        delimiters = [mark for mark in _DELIMITERS if mark in line] or ["\t", _SPACES]
        for delimiter in delimiters:
            heading = next(_rows([line], delimiter, position + 1), None)
            if heading and is_heading(heading.cells, is_aligned=delimiter == _SPACES):
                _check_titles(_rows(lines[:position], delimiter, 1), heading)
                rows = _rows(lines[position + 1 :], delimiter, position + 2)
                rows = (row for row in rows if row.cells != heading.cells)  # As when files are joined.
                return _read_rows(heading, list(rows), is_aligned=delimiter == _SPACES)
    return None


def _rows(lines: list[str], delimiter: str, first_number: int) -> Iterator[Row]:
    """Those with anything in them."""
    lines = ["" if _COMMENT.match(line) or _RULE.fullmatch(line) else line for line in lines]
    if delimiter == _SPACES:
        numbered = enumerate(lines, first_number)
        yield from (Row(number, line.partition("#")[0].split()) for number, line in numbered if line)
        return
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(first_number + reader.line_num - 1, [cell.strip() for cell in cells])
    except csv.Error as error:
        raise table_fault(first_number + reader.line_num - 1, f"its quotes do not match ({error})") from None


def _check_titles(above: Iterator[Row], heading: Row) -> None:
    """What stands above the heading is left out, so it must not be hosts."""
    has_one_column = sum(map(bool, heading.cells)) == 1
    for row in above:
        for cell in filter(None, row.cells):
            if looks_like_host(cell) or (has_one_column and re.fullmatch(r"[a-z][\w.-]*+", cell)):
                raise table_fault(
                    row.line,
                    f"{quote(cell)} may be a host, but it is above the heading on line {heading.line}. "
                    "Remove one of the two lines",
                )


def _read_rows(heading: Row, rows: list[Row], is_aligned: bool) -> Topology:
    columns = Columns(heading, rows, is_aligned)
    jobs: Topology = defaultdict(dict)
    next_index: dict[str, int] = defaultdict(int)
    total = 0
    for row in rows:
        job = _job(row, columns)
        index = next_index[job] if columns.index is None else _index(row, columns.index, job)
        for address in _addresses(row, columns, total):
            if index in jobs[job] or index > MAX_INDEX:
                raise table_fault(row.line, f"job {quote(job)} cannot have another task {index}")
            jobs[job][index] = address
            index, total = index + 1, total + 1
        next_index[job] = index
    return jobs


def _job(row: Row, columns: Columns) -> str:
    if columns.job is None:
        return "worker"
    name = row.cell(columns.job)
    if not name:
        raise table_fault(row.line, "the row names no job. Fill in every row, without merging cells")
    return name.lower() if name.lower() in ROLES else name


def _index(row: Row, column: int, job: str) -> int:
    try:
        return read_index(job, _plain_number(row.cell(column)))
    except BadValue as fault:
        raise table_fault(row.line, fault.args[1]) from None


def _addresses(row: Row, columns: Columns, already: int) -> list[str]:
    host = re.sub(r"\s#.*", "", row.cell(columns.host)).strip()
    if not host.strip(",;"):
        raise table_fault(row.line, "the row has no host. Fill it in, or remove the row")
    if host.lower().rstrip(":") in _SUMMARY_WORDS or re.search(r"[^\s,]\s++[^\s,]|[|;]", host):
        raise table_fault(row.line, f"{quote(host)} is not a host. Remove any notes and totals")
    port = _port(row, columns)
    if port is None and (problem := why_word_is_no_host(host)):
        raise table_fault(row.line, f"{quote(host)} {problem}")
    try:
        addresses = expand(host, already, DEFAULT_PORT if port is None else port)
    except BadEntry as fault:
        raise table_fault(row.line, str(fault)) from None
    if port is None:
        return addresses
    addresses = [f"*:{port}{address[1:]}" if address in ("*", "*+") else address for address in addresses]
    for address in addresses:
        if ":" in address and not address.rstrip("+").endswith(f":{port}"):
            raise table_fault(row.line, f"{quote(address)} has another port than the row's {port}. Keep one")
    return addresses


def _port(row: Row, columns: Columns) -> int | None:
    cell = "" if columns.port is None else row.cell(columns.port)
    if not cell:
        return None
    if not _WHOLE_NUMBER.fullmatch(number := _plain_number(cell)):
        raise table_fault(row.line, f"{quote(cell)} is not a port. Give one number from 1 to 65535")
    return int(number)


def _plain_number(cell: str) -> str:
    """A whole number without the format that a spreadsheet gave it, as in 2,222 or 2222.00."""
    found = _GROUPED_DIGITS.fullmatch(cell) or _WHOLE_NUMBER.fullmatch(cell)
    return "".join(found.groups()) if found else cell
