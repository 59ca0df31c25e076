"""`edit`: the newest version in the user's editor, until it can be saved."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

import typer

from clusterbook.api_types.records import VersionDetail
from clusterbook.cli import output, saving
from clusterbook.client.api.records import Records
from clusterbook.definition.manifests import holds_manifest
from clusterbook.errors import ClusterbookError, Invalid, Stale

Form = Literal["json", "text", "manifest"]
_SUFFIXES: dict[Form, str] = {"json": ".json", "text": ".pbtxt", "manifest": ".yaml"}


def edit(records: Records, name: str, message: str, form: Form) -> None:
    """The file outlives any failure, so nothing typed is lost."""
    base = records.get(name)
    original = records.download(name, base["version"], form)
    descriptor, filename = tempfile.mkstemp(prefix=f"{name}-", suffix=_SUFFIXES[form])
    os.close(descriptor)
    path = Path(filename)
    path.write_bytes(original)
    try:
        _edit_until_saved(records, base, path, message, form)
    finally:
        if path.exists() and path.read_bytes() == original:
            path.unlink()
        elif path.exists():
            output.notice(f"Your text is kept in {path}")


def _edit_until_saved(records: Records, base: VersionDetail, path: Path, message: str, form: Form) -> None:
    name, last_refused = base["name"], None
    while True:
        text = _run_editor(path)
        if text == last_refused or not text.strip():
            raise ClusterbookError("Nothing was saved.")
        typed_form: Form = "manifest" if holds_manifest(text) else form
        try:
            draft = records.save(name, text, base=base, form=typed_form, dry_run=True)
            saving.show(draft)
            saved = records.save(name, text, base=base, form=typed_form, message=message)
        except Invalid as error:
            output.error(error)
            last_refused = text
            if sys.stdin.isatty():  # The editor would cover the findings at once.
                typer.confirm("Edit again?", default=True, abort=True, err=True)
        except Stale:
            saving.show_their_change(records, name, base)
            raise
        else:
            path.unlink()
            return saving.report(saved, draft)


def _run_editor(path: Path) -> bytes:
    # As in git, the variable is a shell command, and the file is its argument.
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", path], check=False).returncode:
        raise ClusterbookError("The editor failed, so nothing was saved.")
    return path.read_bytes()
