"""Commands that list, get and save clusters or profiles."""

from functools import partial
from typing import Annotated, Literal

import typer

from clusterbook.api_types.forms import VersionForm
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, DryRun, File, From, Message, Name, Output, Ref, StrategyOption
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
            f"{item['task_count']}+" if item.get("takes_rest") else item["task_count"] or None,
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
        VersionForm | None, typer.Option("--as", help="The form to write: by the file's name, else json.")
    ] = None,
    path: Output = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole version, with its author and findings.")
    ] = False,
) -> None:
    """Print a definition, ready to edit and push."""
    from clusterbook.cli import seen
    from clusterbook.wire.json_syntax import dump

    if form is None:
        form = "manifest" if output.form_named_by(path) == "manifest" else output.default_form(path, "json")
    records = options.records(context)
    version = records.get(name, ref)
    if as_json or form == "json":
        data = dump(version if as_json else version["definition"])
    else:
        data = records.download(name, version["version"], form)
    output.content(data, "json" if as_json else form, path)
    seen.Origins(records, name).remember(seen.real_file(path, seen.STDOUT), data, version)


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
    dry_run: DryRun = False,
    base: Annotated[int | None, typer.Option(min=1, help="The version that this file was made from.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite changes that you have not seen.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a file, show what it changes, and save it as a new version."""
    from clusterbook.cli import saving, seen
    from clusterbook.definition.importers import MESSAGE_OF, assuming, guess_form

    if force and base:
        raise ClusterbookError("--force overwrites any version, and --base only one. Give one of them.")
    records, data = options.records(context), options.read_file(file)
    guessed = None if form else guess_form(MESSAGE_OF[records.kind], data, file.name)
    form = form or guessed
    save = partial(records.save, name, data, form=form, message=message, strategy=strategy, profile=profile)
    if form == "manifest":
        save = partial(saving.naming_file, str(file), save)
    named_base = records.get(name, base) if base else None
    with assuming(guessed):
        draft = save(dry_run=True, base=named_base if dry_run else None)
    if not as_json:
        saving.show(draft)
    if dry_run:
        return output.as_json(draft) if as_json else saving.report_dry_run(draft)

    origins, source = seen.Origins(records, name), seen.real_file(file, seen.STDIN)
    origin = named_base or origins.base_of(source, data)
    saved = saving.save_over_any(save) if force else saving.save_over(origin, records, save, draft)
    origins.pushed(source, data, origin, saved)
    return saving.report(saved, draft, as_json)


@app.command()
def edit(
    context: typer.Context,
    name: Name,
    message: Message = "",
    form: Annotated[
        Literal["json", "text", "manifest"], typer.Option("--as", help="The form to edit.")
    ] = "json",
) -> None:
    """Edit the newest version in $EDITOR, and save it."""
    from clusterbook.cli import editing

    editing.edit(options.records(context), name, message, form)


@app.command()
def copy(
    context: typer.Context,
    name: Name,
    new_name: Annotated[str, typer.Argument(metavar="NEW")],
    ref: Ref = "latest",
    message: Message = "",
) -> None:
    """Save a version under a new name, with its strategy and profile."""
    saved = options.records(context).copy(name, new_name, ref, message)
    output.line(f"Copied {name} to {new_name}, as version 1 ({saved['sha256'][:12]}).")


@app.command()
def delete(context: typer.Context, name: Name) -> None:
    """Archive it. Its history stays, and pinned launches still boot."""
    from clusterbook.cli import seen

    records = options.records(context)
    records.archive(name)
    seen.Origins(records, name).forget()  # So that whoever archived it can push the name anew.
    output.line(f"Archived {name}. `restore {name}` brings it back.")


@app.command()
def restore(context: typer.Context, name: Name) -> None:
    """Bring it back from the archive, with its labels."""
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
