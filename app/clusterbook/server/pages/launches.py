"""A cluster's launches, and each one's board."""

from collections import Counter
from contextlib import suppress
from typing import Any, Literal

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.launches import Board, by_concern, refresh_seconds
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages import picture
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.server.pages.shared.rows import matches, page_of
from clusterbook.store.definitions import records
from clusterbook.store.launching import boards, launch_lists, launches
from clusterbook.store.paging import Window
from clusterbook.wire.topology import Topology

DELETED = notice("launch-deleted", "The launch is deleted. Its id cannot be used again.")

_TAILS_SHOWN = 10

router = APIRouter(prefix="/clusters/{name}/launches")


@router.get("")
@needs("reader")
@expensive
def launches_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str = "", cursor: str = ""
) -> Response:
    opened = records.open_version(database, caller, key, ref or LATEST)
    version = opened.version.number if ref else None
    page = launch_lists.listing(database, caller, key, Window(cursor=cursor), version)
    return render(request, "launches.html", key=key, opened=opened, page=page)


@router.get("/{launch}")
@needs("reader")
@expensive
def board_page(
    request: Request,
    key: RecordKey,
    launch: str,
    database: Db,
    caller: CurrentCaller,
    show: Literal["all", "failed", "missing", "fetched"] = "all",
    q: str = "",
    paused: bool = False,
    page: int = 1,
) -> Response:
    board = None
    with suppress(launches.NotBegun):
        board = boards.board(database, caller, key, launch)
    opened = records.open_version(database, caller, key, str(board["version"]) if board else LATEST)
    response = render(
        request,
        "board.html",
        key=key,
        opened=opened,
        launch=launch,
        board=board,
        show=show,
        seconds=0 if paused else refresh_seconds(board),
        **(_tasks_shown(board, show, q, page) if board else {}),
    )
    response.headers["Content-Security-Policy"] += "; connect-src 'self'"  # board.js fetches the page again.
    return response


def _tasks_shown(board: Board, show: str, search: str, page: int) -> dict[str, Any]:
    tasks = by_concern(board)
    failed = [task for task in tasks if task["state"] in ("failed", "lost")]
    chosen = {
        "all": tasks,
        "failed": failed,
        "missing": [task for task in tasks if task["state"] == "missing"],
        "fetched": [task for task in tasks if task["state"] != "missing"],
    }[show]
    if search:
        chosen = [t for t in chosen if matches(search, t["task"], t["host"] or "", t["address"] or "")]
    flagged = [task["task"] for task in failed] or board["missing"]
    jobs = _jobs(board)
    return {
        "rows": page_of(chosen, page),
        "arrivals": {fetch["task"]: fetch for fetch in board["fetches"]},
        "counts": Counter(task["state"] for task in tasks),
        "tails": [task for task in tasks if "tail" in task][:_TAILS_SHOWN],
        "pictures": picture.draw(jobs, {name.partition(" ")[0] for name in flagged}),
        "job_count": len(jobs),
        "flag": "failed" if failed else "missing",
    }


def _jobs(board: Board) -> Topology:
    """With the addresses that are known so far. A task is drawn where its first replica is."""
    jobs: Topology = {}
    for task in board["tasks"]:
        job, _, index = task["task"].partition("/")
        if index.isdigit():
            jobs.setdefault(job, {})[int(index)] = task["address"] or "*"
    return jobs


@router.post("/{launch}/delete")
@needs("editor")
def delete_launch(
    request: Request, key: RecordKey, launch: str, database: Db, caller: CurrentCaller
) -> Response:
    with suppress(launches.Deleted):  # By a double click, or by someone else. Either way it is gone.
        launches.remove(database, caller, key, launch)
    return redirect(request, f"{path_of(key)}/launches", done=DELETED)
