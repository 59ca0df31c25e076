"""The editor's jobs: a name and address lines for each, or one JSON text when there are too many."""

import json
from itertools import count, takewhile

from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.server.pages.editor.address_lines import read_addresses, write_addresses
from clusterbook.server.pages.posts import Fields
from clusterbook.wire import json_reader, json_syntax
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import add_job, topology

_MOST_ROWS = 200
Row = tuple[str, str]


def rows_of(fields: Fields) -> list[Row]:
    numbers = takewhile(lambda number: f"job-{number}-name" in fields, count())
    return [(fields[f"job-{number}-name"], fields.get(f"job-{number}-addresses", "")) for number in numbers]


def with_rows(fields: Fields, rows: list[Row]) -> Fields:
    changed = {name: value for name, value in fields.items() if not name.startswith("job-")}
    for number, (name, addresses) in enumerate(rows):
        changed |= {f"job-{number}-name": name, f"job-{number}-addresses": addresses}
    return changed


def with_jobs_of(fields: Fields, server_def: Message) -> Fields:
    if len(server_def.cluster.job) > _MOST_ROWS:
        lines = ",\n".join(map(json.dumps, to_json(server_def.cluster)["job"]))
        return with_rows(fields, []) | {"jobs": f'{{"job": [\n{lines}\n]}}'}
    rows = [(name, write_addresses(tasks)) for name, tasks in topology(server_def).items()]
    return with_rows(fields, rows) | {"jobs": ""}


def read_jobs(fields: Fields, server_def: Message, report: Report) -> None:
    if text := fields.get("jobs", "").strip():
        try:
            json_reader.fill(server_def.cluster, json_syntax.load(text, report), report, "/cluster")
        except Invalid as error:
            report.error("syntax", "/cluster/job", str(error))
        return
    total = 0
    for number, (name, lines) in enumerate(rows_of(fields)):
        try:
            tasks = read_addresses(lines, total)
        except Invalid as error:
            tasks = {}
            report.error("syntax", f"/cluster/job/{number}/tasks", str(error))
        add_job(server_def, name.strip(), tasks)
        total += len(tasks)
