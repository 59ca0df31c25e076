"""Commands that tell what changed and who changed it, and that go back."""

import sys
from typing import Annotated

import typer

from clusterbook.api_types.records import VersionInfo
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Limit, Message, Name, Ref
from clusterbook.errors import ClusterbookError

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
    if refs and len(refs) > 2:
        raise ClusterbookError("diff compares two versions. Give BASE and REF, and no more.")
    if refs:
        base, ref = (*refs, ref)[:2]
    found = options.records(context).diff(name, base, ref)
    if as_json:
        output.as_json(found)
    elif not found["changes"]:
        output.notice(f"Versions {found['base']} and {found['version']} are the same.")
    else:
        output.line(f"{name}: version {found['base']} -> {found['version']}")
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
) -> None:
    """Save an earlier version again, as the newest."""
    from clusterbook.cli import seen

    records = options.records(context)
    saved = records.rollback(name, ref, message)
    seen.remember(records, saved)
    output.line(f"{name} now equals {ref}. Labels have not moved.")
    _show_version(saved, [])


@app.command()
def watch(context: typer.Context, name: Name, ref: Ref = "latest", as_json: AsJson = False) -> None:
    """Print the version that a ref names, and again each time that changes."""
    for version in options.records(context).watch(name, ref):
        if as_json:
            output.as_json(version, one_line=True)
        else:
            _show_version(version, [])
            sys.stdout.flush()
