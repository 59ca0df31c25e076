"""A cluster at one version: its picture, tasks, options and boot lines."""

import shlex
from typing import cast
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import Severity, Strategy
from clusterbook.api_types.forms import TaskForm
from clusterbook.definition import rules
from clusterbook.definition.rules.cluster import Cluster
from clusterbook.errors import Invalid, NotFound
from clusterbook.findings import Report
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages import picture
from clusterbook.server.pages.editor import controls, form
from clusterbook.server.pages.origin import public_origin
from clusterbook.server.pages.rendering import download, expensive, render, root
from clusterbook.server.pages.rows import ROWS_A_PAGE, matches, page_of
from clusterbook.server.paths import API
from clusterbook.store import boards, records
from clusterbook.store.names import LATEST, check_launch_id
from clusterbook.store.paging import Window
from clusterbook.store.tables.records import Version
from clusterbook.text import quote
from clusterbook.wire import formats
from clusterbook.wire.task_encoder import Selector, TaskEncoder
from clusterbook.wire.topology import Topology, topology

router = APIRouter()


@router.get("/clusters/{name}")
@needs("reader")
@expensive
def cluster_page(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    ref: str = LATEST,
    q: str = "",
    warned: bool = False,
    page: int | None = None,
    job: str = "",
    index: str = "",
    launch: str = "",
) -> Response:
    opened = records.open_version(database, caller, key, ref or LATEST)
    jobs, warnings = topology(opened.message), _warnings_by_task(opened)
    rows = [(name, number) for name, tasks in jobs.items() for number in tasks]
    if warned:
        rows = [(name, number) for name, number in rows if f"{name}/{number}" in warnings]
    if q:
        rows = [(name, number) for name, number in rows if matches(q, f"{name}/{number}", jobs[name][number])]
    task, lines, boot_error = None, {}, None
    try:
        task = _chosen_task(jobs, job, index.strip())
        lines = _boot_lines(public_origin(request) + root(request), opened.version, *task, launch.strip())
    except (NotFound, Invalid) as error:
        boot_error = error
    if page is None:
        page = rows.index(task) // ROWS_A_PAGE + 1 if task and task in rows else 1
    return render(
        request,
        "cluster.html",
        key=key,
        opened=opened,
        jobs=jobs,
        pictures=picture.draw(jobs, warnings),
        warnings=warnings,
        rows=page_of(rows, page),
        task=task,
        boot_lines=lines,
        boot_error=boot_error,
        options=form.option_fields(key.kind, opened.message),
        controls=controls,
        launches=boards.listing(database, caller, key, Window(limit=6), opened.version.number),
    )


@router.get("/clusters/{name}/tasks/{job}/{index}")
@needs("reader")
@expensive
def download_task(
    request: Request,
    key: RecordKey,
    job: str,
    index: int,
    database: Db,
    caller: CurrentCaller,
    form: TaskForm = "json",
    ref: str = LATEST,
) -> Response:
    opened = records.open_version(database, caller, key, ref)
    served = TaskEncoder(opened.body).server_def(Selector(job, index))
    stem = f"{key.name}-v{opened.version.number}-{job}-{index}"
    return download(formats.rewrite("ServerDef", served, form), stem, form)


class _EveryPointer(Report):
    """A version keeps only the first few of a repeated fault, and the picture marks them all."""

    def __init__(self) -> None:
        super().__init__()
        self.codes: dict[str, str] = {}

    def add(self, severity: Severity, code: str, pointer: str, message: str) -> None:
        self.codes.setdefault(pointer, code)


def _warnings_by_task(opened: records.Opened) -> dict[str, str]:
    if not any(finding["pointer"].startswith("/cluster/job/") for finding in opened.version.findings):
        return {}
    cluster, report = Cluster(opened.message, cast(Strategy, opened.version.strategy)), _EveryPointer()
    rules.check(cluster, report)
    return {
        f"{job.name}/{index}": code
        for job in cluster.jobs
        for index in job.tasks
        if (code := report.codes.get(job.at(index)))
    }


def _chosen_task(jobs: Topology, job: str, index: str) -> tuple[str, int]:
    job = job or next(name for name, tasks in jobs.items() if tasks)
    for number in jobs.get(job, ()):
        if index in ("", str(number)):
            return job, number
    raise NotFound(f"This version has no task {quote(f'{job}/{index}')}. Pick one from the table.")


def _boot_lines(url: str, version: Version, job: str, index: int, launch: str) -> dict[str, str]:
    """Each names the version by number, so that tasks started from these lines cannot mix versions."""
    pin: dict[str, object] = {"ref": version.number}
    if launch:
        check_launch_id(launch)
        pin["launch"] = launch
    arguments = {"job": job, "index": index, **pin}
    flags = " ".join(f"--{name} {value}" for name, value in arguments.items())
    keywords = ", ".join(f"{name}={value!r}" for name, value in arguments.items()).replace("'", '"')
    address = shlex.quote(f"{url}{API}/clusters/{version.name}/tasks/{job}/{index}?{urlencode(pin)}")
    return {
        "Any program": f"clusterbook run {version.name} {flags} -- python train.py",
        "Python": f'clusterbook.tensorflow.start_server("{version.name}", {keywords})',
        "curl": f'curl -fsS -H "Authorization: Bearer $CLUSTERBOOK_TOKEN" {address} -o server_def.pb',
    }
