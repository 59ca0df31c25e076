"""The command that shows launches and their boards."""

from typing import Annotated

import typer

from clusterbook.api_types.launches import Board, LaunchInfo
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit, Name
from clusterbook.errors import ClusterbookError
from clusterbook.text import listing

app = typer.Typer()


@app.command()
def launches(
    name: Name,
    launch: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this launch's board.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete that launch, so that its id pins anew.")
    ] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List a cluster's launches, or show which tasks of one have fetched."""
    client = options.client()
    if launch is None:
        if delete:
            raise ClusterbookError("Give the ID of the launch to delete.")
        items = output.first(client.launches(name), limit)
        if as_json:
            return output.as_json(items)
        rows = (
            (i["id"], i["version"], _progress(i), i["created_by"], output.when(i["created_at"]))
            for i in items
        )
        return output.table(("id", "version", "fetched", "by", "pinned"), rows, f"{name} has no launches.")
    if delete:
        client.delete_launch(name, launch)
        return output.line(f"Deleted the launch {launch}.")
    board = client.launch(name, launch)
    return output.as_json(board) if as_json else _show_board(board)


def _progress(launch: LaunchInfo) -> str:
    return "pruned" if launch["pruned"] else f"{launch['fetched_count']:,} of {launch['task_count']:,}"


def _show_board(board: Board) -> None:
    output.line(f"Launch {board['id']} runs version {board['version']}. Fetched: {_progress(board)}.")
    rows = ((fetch["task"], output.when(fetch["time"]), fetch["address"]) for fetch in board["fetches"])
    output.table(("task", "fetched", "from"), rows, "No fetches are on its board.")
    if board["missing"]:
        output.line(f"Missing: {listing(board['missing'], most=50)}", "yellow")
