"""How `push` and `edit` save without overwriting a change that their file was not made from."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

import typer

from clusterbook.api_types.records import VersionDetail, VersionInfo
from clusterbook.cli import output
from clusterbook.client.api.records import Records
from clusterbook.definition.diff import renumbered
from clusterbook.errors import BaseRequired, Invalid, NotFound, Stale
from clusterbook.findings import in_file

# `Records.save`, with all but `base` and `dry_run` filled in.
Save = Callable[..., VersionDetail]
_VERSIONS_SHOWN = 10
_FORCE_ATTEMPTS = 5


def naming_file(file: str, save: Save, **options: Any) -> VersionDetail:
    """The server knows a finding's line, but not its file."""
    try:
        saved = save(**options)
    except Invalid as error:
        raise Invalid(str(error), in_file(error.findings, file)) from None
    saved["findings"] = in_file(saved["findings"], file)
    return saved


def show(draft: VersionDetail) -> None:
    output.changes(draft["changes"], output.CHANGES_SHOWN)
    if moved := renumbered(draft["changes"]):
        address, old, new = moved[0]
        output.notice(
            f"note: this renumbers {len(moved):,} of the existing tasks: {address} goes from {old} to {new}."
        )
    output.findings(draft["findings"], err=True)


def report_dry_run(draft: VersionDetail) -> None:
    moves = draft.get("label_moves", [])
    output.label_moves(moves, dry_run=True)
    if draft["changes"]:
        output.line(f"Dry run: this would be version {draft['version']}.")
    else:
        output.line("Dry run: this adds no version." if moves else "Dry run: this changes nothing.")


def report(saved: VersionDetail, draft: VersionDetail, as_json: bool = False) -> None:
    if as_json:
        output.as_json(saved | {"changes": draft["changes"]})
        return
    version = f"version {saved['version']} ({saved['sha256'][:12]})"
    if draft["changes"] or saved["version"] != draft["version"]:
        output.line(f"Saved {saved['name']} as {version}.")
    else:
        output.line(f"No change: {saved['name']} is at {version}.")
    output.label_moves(saved.get("label_moves", []), dry_run=False)


def save_over_any(save: Save) -> VersionDetail:
    """Overwriting and creating are two requests, and someone else may create or archive it between them."""
    for _ in range(_FORCE_ATTEMPTS):
        with suppress(Stale):
            return save(base="*")
        with suppress(BaseRequired):
            return save(base=None)
    return save(base="*")


def save_over(base: VersionInfo | None, records: Records, save: Save, draft: VersionDetail) -> VersionDetail:
    """`base` is the version that the file was made from, if that is known."""
    name = draft["name"]
    try:
        try:
            return save(base=base)
        except BaseRequired:
            base = _confirmed_base(records, draft)
            return save(base=base)
    except Stale:
        if base and show_their_change(records, name, base):
            raise Stale(
                f"Nothing was saved: {name} has changed since this file was made from it. "
                "Get it again and redo your change, or use --force to overwrite theirs."
            ) from None
        raise Stale(
            f"Nothing was saved: {name} is archived or gone. Use --force to create it anew."
        ) from None


def _confirmed_base(records: Records, draft: VersionDetail) -> VersionDetail:
    """The version that the preview was made against, if the user agrees to replace it."""
    name = draft["name"]
    previewed = draft["version"] - 1 if draft["changes"] else draft["version"]
    base = records.get(name, previewed or "latest")
    situation = (
        f"{name} is at version {base['version']}, by {base['author']}, "
        "and this file is not known to be made from it."
    )
    if not output.is_interactive():
        raise BaseRequired(f"{situation} Use --base {base['version']} if it is, or --force.")
    output.notice(situation)
    typer.confirm("Save the changes above over it?", abort=True, err=True)
    return base


def show_their_change(records: Records, name: str, base: VersionInfo) -> bool:
    """What was saved after the base, and by whom. False if the record is archived or gone."""
    try:
        newest = records.get(name)["version"]
    except NotFound:
        return False
    if base["version"] < newest:
        found = records.diff(name, base["version"], newest)
        output.notice(f"Saved since version {base['version']}, by {', '.join(found['authors'])}:")
        since = takewhile(lambda item: item["version"] > base["version"], records.versions(name))
        for item in islice(since, _VERSIONS_SHOWN):
            output.notice(
                f"  {item['version']}  {item['author']}  {output.when(item['created_at'])}  {item['message']}"
            )
        output.changes(found["changes"], output.CHANGES_SHOWN, err=True)
    return True
