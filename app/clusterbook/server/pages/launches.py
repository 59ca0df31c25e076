"""A cluster's launches, and each one's board."""

from typing import Literal

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages import picture
from clusterbook.server.pages.rendering import expensive, path_of, redirect, render
from clusterbook.server.pages.rows import page_of
from clusterbook.store import boards, launch_lists, launches, records
from clusterbook.store.names import LATEST
from clusterbook.store.paging import Window
from clusterbook.wire.topology import topology

_REFRESH_SECONDS = 3
# A huge board is costly to draw, and must not keep the server busy for as long as a tab is open.
_TASKS_A_SECOND_MORE = 5000

router = APIRouter(prefix="/clusters/{name}/launches")


@router.get("")
@needs("reader")
@expensive
def launches_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str = "", cursor: str = ""
) -> Response:
    opened = records.open_version(database, caller, key, ref or LATEST)
    page = launch_lists.listing(
        database, caller, key, Window(cursor=cursor), opened.version.number if ref else None
    )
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
    show: Literal["all", "missing", "fetched"] = "all",
    paused: bool = False,
    page: int = 1,
) -> Response:
    board = boards.board(database, caller, key, launch)
    opened = records.open_version(database, caller, key, str(board["version"]))
    jobs = topology(opened.message)
    tasks = {
        "all": board["missing"] + board["fetched"],
        "missing": board["missing"],
        "fetched": board["fetched"],
    }
    seconds = (
        0 if paused or board["pruned"] else _REFRESH_SECONDS + board["task_count"] // _TASKS_A_SECOND_MORE
    )
    response = render(
        request,
        "board.html",
        key=key,
        opened=opened,
        board=board,
        jobs=jobs,
        pictures=picture.draw(jobs, set(board["missing"])),
        fetches={fetch["task"]: fetch for fetch in board["fetches"]},
        rows=page_of(tasks[show], page),
        show=show,
        seconds=seconds,
    )
    if seconds:
        response.headers["Refresh"] = str(seconds)
    return response


@router.post("/{launch}/delete")
@needs("editor")
def delete_launch(
    request: Request, key: RecordKey, launch: str, database: Db, caller: CurrentCaller
) -> Response:
    launches.remove(database, caller, key, launch)
    return redirect(request, f"{path_of(key)}/launches", done="launch-deleted")
