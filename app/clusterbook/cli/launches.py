"""The command that shows launches and their boards."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from clusterbook.api_types.launches import NOT_BEGUN, Board, LaunchInfo, TaskInfo, by_concern, refresh_seconds
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit, Name
from clusterbook.errors import ClusterbookError, NotFound, Unavailable
from clusterbook.text import listing

if TYPE_CHECKING:
    from clusterbook.client.api import Client

app = typer.Typer()

_COLOURS = {"failed": "red", "succeeded": "green", "gathering": "yellow"}


@app.command()
def launches(
    name: Name,
    launch: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this launch's board.")] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Follow that launch until it ends. Exits with 1 if it fails.")
    ] = False,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete that launch. Its id cannot be used again.")
    ] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List a cluster's launches, or show one's state, its first failure and its tasks."""
    client = options.client()
    if launch is None:
        if delete or watch:
            raise ClusterbookError(f"Give the ID of the launch to {'delete' if delete else 'watch'}.")
        items = output.first(client.launches(name), limit)
        if as_json:
            output.as_json(items)
        else:
            _show_list(name, items)
    elif delete:
        client.delete_launch(name, launch)
        output.line(f"Deleted the launch {launch}.")
    else:
        board = _watch(client, name, launch) if watch else client.launch(name, launch)
        if as_json:
            output.as_json(board)
        else:
            _show_board(board, limit)
        if watch and board["state"] == "failed":
            raise typer.Exit(1)


def _watch(client: "Client", name: str, launch: str) -> Board:
    """Says what changes, from before the first task arrives, and returns the last board."""
    said = ""
    while True:
        pause = 1
        try:
            board = client.launch(name, launch)
        except NotFound as error:
            if not str(error).endswith(NOT_BEGUN):
                raise
            news = NOT_BEGUN
        except Unavailable as error:
            news = str(error)
        else:
            all_have_fetched = board["state"] is None and not board["missing"]
            if board["state"] in ("succeeded", "failed") or all_have_fetched:
                return board
            news = _summary(board)
            pause = refresh_seconds(board)
        if news != said:
            output.notice(said := news)
        time.sleep(pause)


def _show_list(name: str, items: list[LaunchInfo]) -> None:
    rows = (
        (
            item["id"],
            item["version"],
            item["state"],
            _progress(item),
            item["created_by"],
            output.when(item["created_at"]),
            item["cause"],
        )
        for item in items
    )
    output.table(
        ("id", "version", "state", "arrived", "by", "pinned", "cause"), rows, f"{name} has no launches."
    )


def _progress(launch: LaunchInfo) -> str:
    return "pruned" if launch["pruned"] else f"{launch['fetched_count']:,} of {launch['task_count']:,}"


def _summary(board: Board) -> str:
    state = f": {board['state']}" if board["state"] else ""
    attempt = f", attempt {board['attempt']}" if len(board["attempts"]) > 1 else ""
    counts = Counter(task["state"] for task in board["tasks"])
    tasks = listing([f"{count:,} {state}" for state, count in counts.items()])
    pruned = " Its board was pruned." if board["pruned"] else ""
    return f"Launch {board['id']}, version {board['version']}{attempt}{state}. Tasks: {tasks}.{pruned}"


def _show_board(board: Board, limit: int) -> None:
    if board["cause"]:
        output.line(board["cause"], "red")
    output.line(_summary(board), _COLOURS.get(board["state"] or ""))
    if board["missing"]:
        output.line(f"Missing: {listing(board['missing'], most=50)}", "yellow")
    for note in board["notes"]:
        output.line(f"Note from {listing(note['tasks'], most=4)}: {note['text']}", "yellow")
    _show_tasks(board, limit)
    for attempt in board["attempts"]:
        if attempt["attempt"] != board["attempt"]:
            output.line(f"Attempt {attempt['attempt']} {attempt['state']}. {attempt['cause'] or ''}".strip())
        elif attempt["cause"] and not board["cause"]:
            output.line(f"It has recovered from this: {attempt['cause']}")


def _show_tasks(board: Board, limit: int) -> None:
    tasks = by_concern(board)[: limit or None]
    arrivals: dict[str, tuple[str | None, str | None]] = dict.fromkeys(board["missing"], (None, None))
    arrivals |= {fetch["task"]: (output.when(fetch["time"]), fetch["address"]) for fetch in board["fetches"]}
    rows = (
        (task["task"], task["state"], _exit(task), task["host"], task["address"], *arrivals[task["task"]])
        for task in tasks
    )
    header = ("task", "state", "exit", "host", "address", "arrived", "from")
    output.table(header, rows, "No tasks are on its board.")
    if len(tasks) < len(board["tasks"]):
        output.notice(f"Showing {len(tasks):,} of {len(board['tasks']):,} tasks. Use --limit 0 for all.")
    for task in tasks:
        if "tail" in task:
            output.line(f"The last output of {task['task']}:")
            for line in task["tail"].split("\n"):
                output.line(f"  {line}")


def _exit(task: TaskInfo) -> str | int | None:
    return task.get("signal") or task["exit_code"]
