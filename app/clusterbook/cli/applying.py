"""The command that makes the server hold what manifests describe."""

from collections import Counter
from typing import Annotated

import typer

from clusterbook.api_types.applies import Applied, AppliedManifest
from clusterbook.api_types.common import noun_of
from clusterbook.cli import options, output
from clusterbook.cli.options import AsJson, Message, Paths
from clusterbook.errors import Conflict, Invalid
from clusterbook.text import plural

app = typer.Typer()

SOMETHING_DIFFERS = 3
_WAY_OUT = (
    "Put those changes in the files (`clusterbook get NAME --as manifest` writes what the server has), "
    "or use --force to undo them."
)


@app.command()
def apply(
    paths: Paths,
    message: Message = "",
    force: Annotated[bool, typer.Option("--force", help="Also undo what people set by other means.")] = False,
    check: Annotated[
        bool, typer.Option("--check", "--dry-run", help="Save nothing. Exit with 3 if anything differs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save the manifests in files and folders: all of them, or none."""
    from clusterbook.cli import folders

    try:
        files = _as_text(folders.read_all(paths, folders.is_manifest))
        applied = options.client().apply(files, message=message, force=force, dry_run=check)
    except (Invalid, Conflict) as refusal:
        output.error(refusal)
        output.notice(
            f"Nothing was saved. {_WAY_OUT}" if isinstance(refusal, Conflict) else "Nothing was saved."
        )
        raise typer.Exit(1) from None
    if as_json:
        output.as_json(applied)
    else:
        _show(applied, check, force)
    if check and applied["differs"]:
        raise typer.Exit(SOMETHING_DIFFERS)


def _as_text(files: dict[str, bytes]) -> dict[str, str]:
    from clusterbook.findings import in_file
    from clusterbook.wire.json_syntax import decode_text

    texts = {}
    for name, data in files.items():
        try:
            texts[name] = decode_text(data)
        except Invalid as error:
            raise Invalid(str(error), in_file(error.findings, name)) from None
    return texts


def _show(applied: Applied, check: bool, force: bool) -> None:
    items = applied["items"]
    for item in items:
        _show_item(item, check)
    counts = Counter(item["state"] for item in items)
    moves = [move for item in items for move in item["label_moves"]]
    moved = sum(move["state"] == "moved" for move in moves)
    totals = [
        f"{counts['created']:,} {'to create' if check else 'created'}",
        f"{counts['changed']:,} {'to change' if check else 'changed'}",
        f"{counts['unchanged']:,} unchanged",
    ]
    if moved:
        totals.append(f"{plural(moved, 'label')} {'to move' if check else 'moved'}")
    if protected := len(moves) - moved:
        totals.append(f"{plural(protected, 'protected label')} left in place")
    output.line(", ".join(totals) + ".")
    if check and not force and any(item["undoes"] for item in items):
        output.line(f"`apply` would refuse these files. {_WAY_OUT}", "yellow")


def _show_item(item: AppliedManifest, check: bool) -> None:
    record = f"{noun_of(item['kind'])} {item['name']}"
    if item["state"] != "unchanged":
        output.line(f"{record}: {'would be ' if check else ''}{item['state']}, as version {item['version']}")
    elif item["label_moves"]:
        output.line(f"{record}: stays at version {item['version']}")
    if item["state"] == "created":
        for line in item["summary"]:
            output.line(f"  {line}")
    output.changes(item["changes"], output.CHANGES_SHOWN)
    output.label_moves(item["label_moves"], dry_run=check)
    for undone in item["undoes"]:
        output.line(f"! {undone['message']}", "red")
    output.findings(item["findings"], err=True)
