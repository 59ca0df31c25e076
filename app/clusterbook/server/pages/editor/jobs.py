"""The editor's jobs: a row of fields for each, or one JSON text when there are too many."""

import json
import re
from typing import NamedTuple

from clusterbook.api_types.common import Finding
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.server.pages.editor.address_lines import read_addresses, write_addresses
from clusterbook.server.pages.editor.open_jobs import OpenJob, open_job
from clusterbook.server.pages.shared.posts import Fields
from clusterbook.text import quote
from clusterbook.wire import json_reader, json_syntax
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.limits import check_task_count
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import Tasks, add_job, topology

_MOST_ROWS = 200
SOURCES = {"typed": "Typed", "count": "From the launch: a count", "rest": "From the launch: the rest"}


class Row(NamedTuple):
    """The fields of one job, each posted as `job-NUMBER-FIELD`."""

    name: str = ""
    source: str = ""  # A key of SOURCES. Blank is typed.
    addresses: str = ""  # Only for typed addresses.
    size: str = ""  # This and the port are only for addresses from the launch.
    port: str = ""

    @property
    def is_typed(self) -> bool:
        return self.source not in ("count", "rest")

    @property
    def is_blank(self) -> bool:
        return self.is_typed and not (self.name + self.addresses).strip()


def rows_of(fields: Fields) -> list[Row]:
    rows: list[Row] = []
    while f"job-{len(rows)}-name" in fields:
        rows.append(Row(*(fields.get(f"job-{len(rows)}-{part}", "") for part in Row._fields)))
    return rows


def with_rows(fields: Fields, rows: list[Row]) -> Fields:
    changed = {name: value for name, value in fields.items() if not name.startswith("job-")}
    for number, row in enumerate(rows):
        changed |= {f"job-{number}-{part}": value for part, value in row._asdict().items()}
    return changed


def with_jobs_of(fields: Fields, server_def: Message) -> Fields:
    if len(server_def.cluster.job) > _MOST_ROWS:
        lines = ",\n".join(map(json.dumps, to_json(server_def.cluster)["job"]))
        return with_rows(fields, []) | {"jobs": f'{{"job": [\n{lines}\n]}}'}
    rows = [_row(name, tasks) for name, tasks in topology(server_def).items()]
    return with_rows(fields, rows) | {"jobs": ""}


def _row(name: str, tasks: Tasks) -> Row:
    if job := open_job(tasks):
        return Row(name, "rest" if job.takes_rest else "count", size=str(job.size), port=str(job.port or ""))
    return Row(name, addresses=write_addresses(tasks))


def read_jobs(fields: Fields, server_def: Message, report: Report) -> None:
    if text := fields.get("jobs", "").strip():
        try:
            json_reader.fill(server_def.cluster, json_syntax.load(text, report), report, "/cluster")
        except Invalid as error:
            report.error("syntax", "/cluster/job", str(error))
        return
    total = 0
    for number, row in enumerate(rows_of(fields)):
        try:
            tasks = read_addresses(row.addresses, total) if row.is_typed else _open_tasks(row, total)
        except Invalid as error:
            tasks = {}
            report.error(error.findings[0]["code"], f"/cluster/job/{number}/tasks", str(error))
        add_job(server_def, row.name.strip(), tasks)
        total += len(tasks)


def _open_tasks(row: Row, already: int) -> Tasks:
    takes_rest = row.source == "rest"
    size, port = row.size.strip(), row.port.strip()
    if not size and not takes_rest:
        raise refusal("syntax", "", "Say how many tasks the job has.")
    if size and not _is_positive_number(size):
        raise refusal("syntax", "", f"{quote(size)} is not a number of tasks. Use 1 or more, in digits.")
    if port and not (_is_positive_number(port) and int(port) <= 65535):
        raise refusal("port_range", "", f"{quote(port)} is not a port. Use 1 to 65535, or leave it blank.")
    job = OpenJob(int(size or 1), int(port) if port else None, takes_rest)
    check_task_count(already + job.size)
    return job.tasks()


def _is_positive_number(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,18}", text)) and int(text) > 0


def field_for(fields: Fields, finding: Finding) -> str:
    """The field that a finding about the cluster's jobs belongs beside."""
    job = re.match(r"/cluster/job/([0-9]+)/(name)?", finding["pointer"])
    if not job or fields.get("jobs"):
        return "jobs"
    if job[2]:
        part = "name"
    elif rows_of(fields)[int(job[1])].is_typed:
        part = "addresses"
    else:
        part = "port" if "port" in finding["code"] else "size"
    return f"job-{job[1]}-{part}"
