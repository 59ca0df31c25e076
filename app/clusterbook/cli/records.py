"""Commands that list, get and save clusters or profiles."""

from functools import partial
from typing import Annotated

import typer

from clusterbook.api_types.forms import RecordForm
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, File, From, Message, Name, Output, Ref, StrategyOption
from clusterbook.errors import ClusterbookError

app = typer.Typer()


@app.command("list")
def list_records(
    context: typer.Context,
    search: Annotated[str, typer.Argument(metavar="[SEARCH]", help="Only names that contain this.")] = "",
    archived: Annotated[bool, typer.Option("--archived", help="List the archived ones instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List them, each with its newest version."""
    records = options.records(context)
    items = list(records.list(search, archived))
    if as_json:
        return output.as_json(items)
    rows = (
        (
            item["name"],
            item["version"],
            item["task_count"] or None,
            " ".join(f"{label}={version}" for label, version in item["labels"].items()),
            len(item["findings"]) or None,
            item["author"],
            output.when(item["created_at"]),
        )
        for item in items
    )
    return output.table(
        ("name", "version", "tasks", "labels", "warnings", "author", "saved"), rows, f"No {records.kind}."
    )


@app.command()
def get(
    context: typer.Context,
    name: Name,
    ref: Ref = "latest",
    form: Annotated[
        RecordForm | None, typer.Option("--as", help="The form to write: by the file's name, else json.")
    ] = None,
    path: Output = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole version, with its author and findings.")
    ] = False,
) -> None:
    """Print a definition, ready to edit and push."""
    from clusterbook.cli import seen
    from clusterbook.wire.json_syntax import dump

    records, form = options.records(context), form or output.default_form(path, "json")
    version = records.get(name, ref)
    if as_json or form == "json":
        data = dump(version if as_json else version["definition"])
    else:
        data = records.download(name, version["version"], form)
    output.content(data, "json" if as_json else form, path)
    seen.remember(records, version)


@app.command()
def push(
    context: typer.Context,
    name: Name,
    file: File,
    message: Message = "",
    form: From = None,
    strategy: StrategyOption = None,
    profile: Annotated[
        str | None, typer.Option(help="Copy in the transport options of NAME or NAME@REF.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes and findings, and save nothing.")
    ] = False,
    base: Annotated[int | None, typer.Option(min=1, help="The version that this file was made from.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite changes that you have not seen.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a file, show what it changes, and save it as a new version."""
    from clusterbook.cli import saving, seen
    from clusterbook.definition.importers import MESSAGE_OF, guess_form

    records, data = options.records(context), options.read_file(file)
    form = form or guess_form(MESSAGE_OF[records.kind], data, file.name)
    save = partial(records.save, name, data, form=form, message=message, strategy=strategy, profile=profile)
    if force and base:
        raise ClusterbookError("--force overwrites any version, and --base only one. Give one of them.")
    named_base = records.get(name, base) if base else None
    if dry_run:
        draft = saving.preview(partial(save, base=named_base), as_json)
        outcome = f"this would be version {draft['version']}" if draft["changes"] else "this changes nothing"
        return output.as_json(draft) if as_json else output.line(f"Dry run: {outcome}.")
    if force:
        return saving.push(records, name, save, saving.newest(records, name) and "*", as_json)
    return saving.push(records, name, save, named_base or seen.recall(records, name), as_json)


@app.command()
def edit(context: typer.Context, name: Name, message: Message = "") -> None:
    """Edit the newest version in $EDITOR, and save it."""
    from clusterbook.cli import saving

    saving.edit(options.records(context), name, message)


@app.command()
def delete(context: typer.Context, name: Name) -> None:
    """Archive it. Its history stays, and pinned launches still boot."""
    from clusterbook.cli import seen

    records = options.records(context)
    records.archive(name)
    seen.forget(records, name)
    output.line(f"Archived {name}. `restore {name}` brings it back.")


@app.command()
def restore(context: typer.Context, name: Name) -> None:
    """Bring it back from the archive."""
    options.records(context).restore(name)
    output.line(f"Restored {name}.")


def profile_users(name: Name, as_json: AsJson = False) -> None:
    """List the clusters that use a profile, and which are behind it."""
    items = list(options.client().profile_users(name))
    if as_json:
        return output.as_json(items)
    rows = (
        (item["name"], item["profile_version"], "behind" if item["behind"] else "up to date")
        for item in items
    )
    return output.table(("cluster", "profile version", "state"), rows, f"No cluster uses {name}.")
