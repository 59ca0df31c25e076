"""Commands that tell what changed and who changed it, and that go back."""

import sys
from typing import Annotated

import typer

from clusterbook.api_types.records import VersionInfo
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit, Message, Name, Ref
from clusterbook.errors import ClusterbookError
from clusterbook.text import listing

app = typer.Typer()


def _show_version(version: VersionInfo, labels: list[str]) -> None:
    marks = f" ({', '.join(labels)})" if labels else ""
    when = output.when(version["created_at"])
    output.line(
        f"version {version['version']}{marks}  {version['sha256'][:12]}  {version['author']}  {when}",
        "yellow",
    )
    for text in version["message"].split("\n") if version["message"] else ():
        output.line(f"    {text}")
    for text in version["summary"]:
        output.line(f"    * {text}")


@app.command()
def log(context: typer.Context, name: Name, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the versions, newest first."""
    items = output.first(options.records(context).versions(name), limit)
    if as_json:
        output.as_json(items)
        return
    for item in items:
        _show_version(item, item["labels"])


@app.command()
def diff(
    context: typer.Context,
    name: Name,
    refs: Annotated[list[str] | None, typer.Argument(metavar="[BASE [REF]]", show_default=False)] = None,
    base: Annotated[
        str | None, typer.Option(help="Compare from this ref, not from the version before.")
    ] = None,
    ref: Ref = "latest",
    stat: Annotated[bool, typer.Option("--stat", help="Only sum up.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions: the last two, unless told."""
    refs = refs or []
    if len(refs) > 2:
        raise ClusterbookError("diff compares two versions. Give BASE and REF, and no more.")
    if len(refs) == 2:
        base, ref = refs
    elif refs:
        base = refs[0]
    found = options.records(context).diff(name, base, ref)
    if as_json:
        output.as_json(found)
    elif not found["changes"]:
        output.notice(f"Versions {found['base']} and {found['version']} are the same.")
    else:
        output.line(f"{name}: version {found['base']} -> {found['version']}, by {listing(found['authors'])}")
        output.changes(found["changes"], 0 if stat else None)


@app.command()
def blame(context: typer.Context, name: Name, ref: Ref = "latest", as_json: AsJson = False) -> None:
    """Show who last set each value."""
    from clusterbook.definition.diff import show

    items = options.records(context).blame(name, ref)["items"]
    if as_json:
        return output.as_json(items)
    rows = (
        (i["version"], i["author"], output.when(i["created_at"]), i["path"], show(i["value"])) for i in items
    )
    return output.table(("version", "author", "saved", "path", "value"), rows)


@app.command()
def rollback(
    context: typer.Context,
    name: Name,
    ref: Annotated[str, typer.Argument(metavar="REF")],
    message: Message = "",
    move_labels: Annotated[
        bool, typer.Option("--move-labels", help="Move the labels that name a version which this undoes.")
    ] = False,
) -> None:
    """Save an earlier version again, as the newest."""
    from clusterbook.cli import labels

    records = options.records(context)
    saved = records.rollback(name, ref, message)
    behind, number = saved.get("labels_behind", {}), saved["version"]
    output.line(f"{name} now equals {ref}.")
    _show_version(saved, [])
    output.findings((each for each in saved["findings"] if each["code"] == "labels_dropped"), err=True)
    command = "clusterbook profile label" if records.kind == "profiles" else "clusterbook label"
    for label, bad in behind.items():
        output.line(f"{label} still names version {bad}, which this rollback undid.", "yellow")
        if move_labels or (
            output.is_interactive() and typer.confirm(f"Move it to version {number}?", err=True)
        ):
            labels.label(context, name, label, str(number), expect=bad, message=saved["message"])
        else:
            output.line(f"To move it: {command} {name} {label} {number}")


@app.command()
def watch(context: typer.Context, name: Name, ref: Ref = "latest", as_json: AsJson = False) -> None:
    """Print the version that a ref names, and again each time that changes."""
    for version in options.records(context).watch(name, ref):
        if as_json:
            output.as_json(version, one_line=True)
        else:
            _show_version(version, [])
            sys.stdout.flush()
