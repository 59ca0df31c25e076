"""Commands that find a host, and replace it."""

from typing import Annotated

import typer

from clusterbook.api_types.hosts import HostUse, Replacement
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, DryRun, Message
from clusterbook.errors import ClusterbookError
from clusterbook.text import listing, plural

app = typer.Typer()


@app.command()
def hosts(host: Annotated[str, typer.Argument(metavar="HOST")], as_json: AsJson = False) -> None:
    """Show where a host is used: by newest and labelled versions, and by running launches."""
    with options.client() as client:
        items, similar = list(client.hosts(host)), client.similar_hosts(host)
    if as_json:
        output.as_json(items)
    else:
        rows = ((use["cluster"], use["version"], use["task"], use["address"], _why(use)) for use in items)
        output.table(("cluster", "version", "task", "address", "used by"), rows, f"Nothing uses {host}.")
    _mention_similar(similar)


def _why(use: HostUse) -> str:
    newest = ["latest"] if use["newest"] else []
    return ", ".join(newest + use["labels"] + [f"launch {launch}" for launch in use["launches"]])


def _mention_similar(similar: list[str]) -> None:
    if similar:
        output.notice(f"note: also in use, and perhaps the same machine: {listing(similar)}.")


@app.command("replace-host")
def replace_host(
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME...]", show_default=False)] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="In every cluster that uses it.")] = False,
    message: Message = "",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Save a new version of each cluster with OLD replaced by NEW. No task is renumbered."""
    if names and everywhere:
        raise ClusterbookError("Name the clusters, or give --all. Do one of the two.")
    with options.client() as client:
        if not (names or everywhere or dry_run):
            users = dict.fromkeys(use["cluster"] for use in client.hosts(old) if use["newest"])
            raise ClusterbookError(
                f"Name the clusters, or give --all. Those that use {old}: {listing(users)}."
            )
        result = client.replace_host(old, new, names or "all", message=message, dry_run=dry_run)
        similar = client.similar_hosts(old)
    if as_json:
        output.as_json(result)
    else:
        _show(result, old, names or [], dry_run)
    _mention_similar(similar)


def _show(result: Replacement, old: str, names: list[str], dry_run: bool) -> None:
    for item in result["items"]:
        output.line(f"{item['cluster']}: {'would be' if dry_run else 'saved as'} version {item['version']}")
        output.changes(item["changes"], output.CHANGES_SHOWN)
        output.findings(item["findings"], err=True)
    changed = {item["cluster"]: item["version"] for item in result["items"]}
    for name in names:
        if name not in changed:
            output.line(f"{name}: its newest version does not use {old}")
    for use in result["labels"]:
        name, label = use["cluster"], use["label"]
        text = f"{name}: {label} names version {use['version']}, which still uses {old}."
        # From an older version, moving the label would bring in other changes too.
        if not dry_run and changed.get(name) == use["version"] + 1:
            text += f" To move it: clusterbook label {name} {label} {changed[name]}"
        output.line(text, "yellow")
    for launch in result["launches"]:
        output.line(f"{launch['cluster']}: the launch {launch['launch']} is still running on {old}", "yellow")
    count = plural(len(changed), "cluster")
    output.line(f"Dry run: this would change {count}." if dry_run else f"Changed {count}.")
