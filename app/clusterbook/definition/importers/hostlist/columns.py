"""Tells from a table's heading what its columns hold, and refuses a table that leaves that in doubt."""

import re
from typing import NamedTuple

from clusterbook.definition.names import ROLES
from clusterbook.errors import Invalid
from clusterbook.text import listing, quote
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import check_value_count


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Headings, in lower case and without spaces or punctuation.
_HOST_NAMES = _words("host hosts hostname hostnames host:port nodelist nodename nodehost fqdn dnsname")
_HOST_ADDRESSES = _words(
    "address addresses addr endpoint nodeaddr hostaddress hostip ip ips ipv4 ipv6 ipaddr ipaddress "
    "ipv4address internalip externalip privateip publicip privateipaddress publicipaddress"
)
# A machine may be called one of these, so they make a heading only beside other columns.
MAYBE_HOSTS = _words("node server machine computer instance")
_VAGUE = MAYBE_HOSTS | _words("name nodes servers machines servername machinename computername")
_JOBS = _words("job jobname role tasktype jobtype")
_INDICES = _words("index taskindex taskid task")
_RANKS = _words("rank noderank")
_COUNTS = _words("slots slot maxslots count tasks ntasks taskcount replicas procs processes nproc np workers")
_STATES = _words("state status enabled active use")
_SLURM = _words("partition jobid")
_HOST = re.compile(
    r"(?:[a-z][a-z._-]*+[0-9\[][\w.,\[\]-]*+|[0-9]++(?:\.[0-9]++){3})(?::[0-9]++)?|\S+:[0-9]{4,5}"
)
# Such as "Worker IP" or "node_address". A hyphen would make it a host's own name.
_ENDS_LIKE_HOSTS = re.compile(
    r"[a-z]++[ _](?:hosts?|hostnames?|ips?|ip[ _]address|address|addr)", re.IGNORECASE
)
_NAMES_A_TASK = re.compile(r"(?:chief|ps|evaluator|parameter.?server)(?:[\W_]*+[0-9]++)?", re.IGNORECASE)
_NO_HEADING = re.compile(r"[=,;\t${<%\[]|\.\w")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def table_fault(line: int, problem: str) -> Invalid:
    return syntax_error("as a table of hosts", line, 1, problem)


def looks_like_host(cell: str) -> bool:
    return _HOST.fullmatch(cell) is not None


def _key(heading: str) -> str:
    return re.sub(r"\([^()]*+\)|[^a-z0-9:]|:$", "", heading.lower())


def _is_port(heading: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    return bool({"port", "ports"} & set(words)) and "ssh" not in words and _key(heading) not in _HOST_NAMES


def is_heading(cells: list[str], is_aligned: bool) -> bool:
    """`is_aligned` if only spaces separate the cells, so that they may as well be the words of a title."""
    named = [cell for cell in cells if cell]
    keys = {_key(cell) for cell in named if not _NO_HEADING.search(cell)}
    if len(named) == 1:
        return bool(keys & (_HOST_NAMES | _HOST_ADDRESSES | _VAGUE) - MAYBE_HOSTS)
    if is_aligned and not (keys & _JOBS or any(map(_is_port, named)) or " ".join(named).isupper()):
        return False
    if keys & (_HOST_NAMES | _HOST_ADDRESSES):
        return True
    may_name_hosts = keys & _VAGUE or any(map(_ENDS_LIKE_HOSTS.fullmatch, named))
    return bool(may_name_hosts) and not any(map(looks_like_host, named))


class Columns:
    """The position of each column that is read. The others are passed over."""

    def __init__(self, heading: Row, rows: list[Row], is_aligned: bool) -> None:
        check_value_count(len(heading.cells) * len(rows))
        self._heading, self._rows = heading, rows
        self._keys = [_key(cell) for cell in heading.cells]
        self._check_kind()
        self.host = self._host_column()
        self.port = self._only("ports", [at for at, cell in enumerate(heading.cells) if _is_port(cell)])
        self.job = self._only("jobs", self._named(_JOBS) or self._columns_of_roles())
        # A rank counts across jobs, so it is an index only where there is one job.
        indices = self._named(_INDICES if self.job is not None else _INDICES | _RANKS)
        self.index = self._only("indices", [at for at in indices if self._holds_indices(at)])
        if self.job is None:
            self._check_all_are_workers()
        self._check_widths(is_aligned)

    def _named(self, names: frozenset[str]) -> list[int]:
        return [at for at, key in enumerate(self._keys) if key in names]

    def _values(self, column: int) -> list[str]:
        return [row.cell(column) for row in self._rows]

    def _fault(self, problem: str) -> Invalid:
        return table_fault(self._heading.line, problem)

    def _only(self, what: str, columns: list[int]) -> int | None:
        if len(columns) > 1:
            names = listing([quote(self._heading.cells[at]) for at in columns])
            raise self._fault(f"several columns may hold the {what}: {names}. Keep one, or rename the others")
        return columns[0] if columns else None

    def _host_column(self) -> int:
        names, addresses = self._named(_HOST_NAMES), self._named(_HOST_ADDRESSES)
        columns = sorted(addresses + (names or self._named(_VAGUE)))
        if not names and not addresses:
            columns += [at for at, cell in enumerate(self._heading.cells) if _ENDS_LIKE_HOSTS.fullmatch(cell)]
        self._only("hosts", columns)
        return columns[0]

    def _columns_of_roles(self) -> list[int]:
        first = self._rows[0]
        return [
            at
            for at, cell in enumerate(first.cells)
            if at != self.host and cell.lower() in ROLES and all(v.lower() in ROLES for v in self._values(at))
        ]

    def _check_all_are_workers(self) -> None:
        for column, heading in enumerate(self._heading.cells):
            if column != self.host and (named := list(filter(_NAMES_A_TASK.fullmatch, self._values(column)))):
                raise self._fault(
                    f"the column {quote(heading)} has {quote(named[0])}, but with no column of jobs every "
                    'host would be a worker. Add a column "job", or remove that one'
                )

    def _holds_indices(self, column: int) -> bool:
        """A column that only numbers the rows does not."""
        values = self._values(column)
        row_numbers = [str(number) for number in range(len(values) + 1)]
        if self._keys[column] in ("index", *_RANKS):
            return values not in (row_numbers[:-1], row_numbers[1:])
        return self._keys[column] != "task" or values[0][:1].isdigit()

    def _check_kind(self) -> None:
        cells = self._heading.cells
        if not self._rows:
            raise self._fault(
                f"{quote(' '.join(cells).strip())} looks like a heading with no rows. "
                "Add them, or give it a port if it is a host"
            )
        if self._named(_SLURM) and "nodelist" in self._keys:
            raise self._fault(
                "this is sinfo's or squeue's table, with a NODELIST for each partition, state or job. "
                "Give only the nodes that you mean, as `scontrol show hostnames` prints them"
            )
        if counts := self._named(_COUNTS):
            raise self._fault(
                f"the column {quote(cells[counts[0]])} holds counts, which could mean one task a host "
                "or several. Remove it, and give each task a row with a port of its own"
            )
        for column in self._named(_STATES):
            if len(states := dict.fromkeys(value.lower() for value in self._values(column) if value)) > 1:
                raise self._fault(
                    f"the column {quote(cells[column])} has {listing(states)}, so some hosts may not "
                    "be meant. Remove those rows, or the column"
                )

    def _check_widths(self, is_aligned: bool) -> None:
        width = len(self._keys)
        for row in self._rows:
            if any(row.cells[width:]) or (is_aligned and len(row.cells) != width):
                raise table_fault(
                    row.line,
                    f"the row's cells do not line up with the {width} of the heading. "
                    "Save the table as CSV, with quotes around a cell that has a comma",
                )
