"""A cluster at one version: its picture, tasks, options and boot lines."""

from collections.abc import Collection
from typing import cast

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST, Severity, Strategy
from clusterbook.api_types.forms import TaskForm
from clusterbook.definition import rules
from clusterbook.definition.rules.cluster import Cluster
from clusterbook.errors import ClusterbookError, Conflict, Invalid, NotFound
from clusterbook.findings import Report
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages import picture
from clusterbook.server.pages.boot_lines import BootLines
from clusterbook.server.pages.editor import controls, form
from clusterbook.server.pages.label_news import label_news
from clusterbook.server.pages.shared.origin import public_origin
from clusterbook.server.pages.shared.refs import no_such_version, typed_ref
from clusterbook.server.pages.shared.rendering import download, expensive, render, root
from clusterbook.server.pages.shared.rows import ROWS_A_PAGE, Rows, matches, page_of
from clusterbook.store.definitions import records
from clusterbook.store.launching import boards, launch_lists, launches
from clusterbook.store.names import Key
from clusterbook.store.paging import Window
from clusterbook.wire import formats
from clusterbook.wire.roster import Selector
from clusterbook.wire.task_encoder import TaskEncoder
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
    ref: str = "",
    q: str = "",
    warned: bool = False,
    page: int | None = None,
    job: str = "",
    index: str = "",
    size: str = "",
    launch: str = "",
) -> Response:
    launch = launch.strip()
    pinned, task = None, None
    boot_error: ClusterbookError | None = None
    try:
        pinned = launches.pinned_version(database, caller, key, launch) if launch else None
    except (Conflict, Invalid, NotFound) as error:
        boot_error = error
    try:
        # A pinned launch boots no other version, so its lines can be given only for that one.
        opened = records.open_version(database, caller, key, str(pinned) if pinned else typed_ref(ref))
    except (Invalid, NotFound) as error:
        return no_such_version(request, database, caller, key, error)
    jobs, warnings = topology(opened.message), _warnings_by_task(opened)
    url = request.app.state.settings.public_url or public_origin(request) + root(request)
    boot = BootLines(url, opened, jobs)
    if pinned and boot.roster.growing_job and not size:
        size = str(_size_in_launch(database, caller, key, launch, boot.roster.growing_job) or "")
    try:
        task = boot.choose(job, index, size)
    except (Conflict, Invalid, NotFound) as error:
        boot_error = error
    return render(
        request,
        "cluster.html",
        key=key,
        opened=opened,
        jobs=jobs,
        pictures=picture.draw(jobs, warnings),
        warnings=warnings,
        rows=_task_rows(jobs, warnings if warned else None, q, task, page),
        task=task,
        launch=launch,
        pinned=pinned,
        size=size,
        boot=boot,
        boot_error=boot_error,
        options=form.option_fields(key.kind, opened.message),
        controls=controls,
        profile=_profile_of(database, caller, opened),
        label_news=label_news(database, caller, key),
        launches=launch_lists.listing(database, caller, key, Window(limit=6), opened.version.number),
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
    """Keeps every finding's place. A version stores only the first few of a kind, too few for the picture."""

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


def _size_in_launch(database: Db, caller: CurrentCaller, key: Key, launch: str, job: str) -> int:
    """How many tasks the launch has in the job that ends in `+`."""
    tasks = boards.board(database, caller, key, launch)["tasks"]
    return sum(task["task"].removeprefix(f"{job}/").isdigit() for task in tasks)  # Replicas do not count.


def _task_rows(
    jobs: Topology,
    only: Collection[str] | None,
    search: str,
    chosen: Selector | None,
    page: int | None,
) -> Rows:
    """A page of the task table. Unless another is asked for, it is the page that has the chosen task."""
    rows = [(job, index) for job, tasks in jobs.items() for index in tasks]
    if only is not None:
        rows = [(job, index) for job, index in rows if f"{job}/{index}" in only]
    if search:
        rows = [(job, index) for job, index in rows if matches(search, f"{job}/{index}", jobs[job][index])]
    if page is None:
        row = chosen and (chosen.job, chosen.number)
        page = rows.index(row) // ROWS_A_PAGE + 1 if row in rows else 1
    return page_of(rows, page)


def _profile_of(database: Db, caller: CurrentCaller, opened: records.Opened) -> records.Opened | None:
    """The profile that the version took its transport options from, as it is now."""
    name = opened.version.profile_name
    return records.open_version(database, caller, Key("profiles", name)) if name else None
