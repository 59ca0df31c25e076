"""How `push` and `edit` save without overwriting a change that their user has not seen."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Literal

import typer

from clusterbook.api_types.records import VersionDetail, VersionInfo
from clusterbook.cli import output, seen
from clusterbook.client.api.records import Records
from clusterbook.errors import BaseRequired, ClusterbookError, Invalid, NotFound, Stale
from clusterbook.wire.json_syntax import dump

Save = Callable[..., VersionDetail]
Base = VersionInfo | Literal["*"] | None
_CHANGES_SHOWN = 40


def preview(save: Save, as_json: bool = False) -> VersionDetail:
    draft = save(dry_run=True)
    if not as_json:
        _show(draft)
    return draft


def _show(draft: VersionDetail) -> None:
    from clusterbook.definition.diff import renumbered

    output.changes(draft["changes"], _CHANGES_SHOWN)
    if moved := renumbered(draft["changes"]):
        address, old, new = moved[0]
        output.notice(
            f"note: this renumbers {len(moved):,} of the existing tasks: {address} goes from {old} to {new}."
        )
    output.findings(draft["findings"], err=True)


def push(records: Records, name: str, save: Save, base: Base, as_json: bool) -> None:
    draft = preview(save, as_json)
    try:
        saved = save(base=base)
    except BaseRequired:
        saved = save(base=_confirmed_base(records, name, draft))
    except Stale:
        if _show_their_change(records, name, base):
            raise Stale(
                f"Nothing was saved: {name} has changed since you last got it. "
                f"Get it again and redo your change, or use --force to overwrite theirs."
            ) from None
        raise Stale(
            f"Nothing was saved: {name} is archived or gone. Use --force to create it anew."
        ) from None
    report(records, saved, draft, as_json)


def report(records: Records, saved: VersionDetail, draft: VersionDetail, as_json: bool = False) -> None:
    seen.remember(records, saved)
    if as_json:
        output.as_json(saved | {"changes": draft["changes"]})
    elif draft["changes"]:
        output.line(f"Saved {saved['name']} as version {saved['version']} ({saved['sha256'][:12]}).")
    else:
        output.line(f"No change: {saved['name']} is at version {saved['version']} ({saved['sha256'][:12]}).")


def newest(records: Records, name: str) -> VersionDetail | None:
    try:
        return records.get(name)
    except NotFound:
        return None


def _confirmed_base(records: Records, name: str, draft: VersionDetail) -> VersionDetail:
    """The version that the preview was made against, if the user agrees to replace it."""
    base = records.get(name, draft["version"] - 1) if draft["version"] > 1 else records.get(name)
    situation = f"{name} is at version {base['version']}, by {base['author']}, which you have not got here."
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise BaseRequired(f"{situation} Use --base {base['version']} if you have seen it, or --force.")
    output.notice(situation)
    typer.confirm("Save the changes above over it?", abort=True, err=True)
    return base


def _show_their_change(records: Records, name: str, base: Base) -> VersionDetail | None:
    theirs = newest(records, name)
    if theirs and isinstance(base, dict) and base["version"] < theirs["version"]:
        output.notice(f"Saved since version {base['version']}:")
        since = takewhile(lambda item: item["version"] > base["version"], records.versions(name))
        for item in output.first(since, 10):
            output.notice(
                f"  {item['version']}  {item['author']}  {output.when(item['created_at'])}  {item['message']}"
            )
        output.changes(
            records.diff(name, base["version"], theirs["version"])["changes"], _CHANGES_SHOWN, err=True
        )
    return theirs


def edit(records: Records, name: str, message: str) -> None:
    """The file outlives any failure, so nothing typed is lost."""
    base = records.get(name)
    original = dump(base["definition"])
    descriptor, filename = tempfile.mkstemp(prefix=f"{name}-", suffix=".json")
    os.close(descriptor)
    path = Path(filename)
    path.write_bytes(original)
    try:
        _edit_until_saved(records, base, path, message)
    finally:
        if path.exists() and path.read_bytes() == original:
            path.unlink()
        elif path.exists():
            output.notice(f"Your text is kept in {path}")


def _edit_until_saved(records: Records, base: VersionDetail, path: Path, message: str) -> None:
    name, last_refused = base["name"], None
    while True:
        # As in git, the variable is a shell command, and the file is its argument.
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        if subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", path], check=False).returncode:
            raise ClusterbookError("The editor failed, so nothing was saved.")
        text = path.read_bytes()
        if text == last_refused or not text.strip():
            raise ClusterbookError("Nothing was saved.")
        try:
            draft = preview(lambda **options: records.save(name, text, base=base, **options))  # noqa: B023
            saved = records.save(name, text, base=base, message=message)
        except Invalid as error:
            output.error(error)
            last_refused = text
            if sys.stdin.isatty():  # The editor would cover the findings at once.
                typer.confirm("Edit again?", default=True, abort=True, err=True)
        except Stale:
            _show_their_change(records, name, base)
            raise
        else:
            path.unlink()
            return report(records, saved, draft)
