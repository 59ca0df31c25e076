"""All that the commands print. Stored text passes through `printable`, so it cannot drive a terminal."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import typer

from clusterbook.api_types.common import Finding
from clusterbook.api_types.forms import FORM_OF_SUFFIX, OutputForm, RecordForm
from clusterbook.api_types.records import Change
from clusterbook.errors import ClusterbookError
from clusterbook.text import printable

Item = TypeVar("Item")
_WIDEST_COLUMN = 60


def line(text: str, colour: str | None = None, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    text = printable(text).encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    if colour and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = typer.style(text, fg=colour)
    if err:
        sys.stdout.flush()
    print(text, file=stream)


def notice(text: str) -> None:
    line(text, err=True)


def error(raised: ClusterbookError) -> None:
    if raised.findings:
        findings(raised.findings, err=True)
    else:
        line(f"error: {raised}", "red", err=True)


def findings(found: Iterable[Finding], err: bool = False) -> None:
    for finding in found:
        place = f" at {finding['pointer']}" if finding["pointer"] else ""
        colour = "red" if finding["severity"] == "error" else "yellow"
        line(f"{finding['severity']}: {finding['message']} [{finding['code']}{place}]", colour, err)


def changes(found: Sequence[Change], most: int | None = None, err: bool = False) -> None:
    """Each change, or a summary when there are more than `most`."""
    from clusterbook.definition.diff import describe, show, summarise

    if most is not None and len(found) > most:
        for summary in summarise(found):
            line(f"  {summary}", err=err)
        return
    for change in found:
        if change["before"] is None:
            line(f"+ {change['path']}: {show(change['after'])}", "green", err)
        elif change["after"] is None:
            line(f"- {change['path']}: {show(change['before'])}", "red", err)
        else:
            line(f"~ {describe(change)}", "yellow", err)


def as_json(value: object, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str = "Nothing to show."
) -> None:
    cells = [[printable("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows]
    if not cells:
        notice(when_empty)
        return
    cells.insert(0, [title.upper() for title in header])
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    for row in cells:
        line("  ".join(map(str.ljust, row, widths)).rstrip())


def first(items: Iterable[Item], limit: int) -> list[Item]:
    taken = list(islice(items, limit + 1 if limit else None))
    if limit and len(taken) > limit:
        notice(f"Showing the newest {limit}. Use --limit 0 for all.")
        taken.pop()
    return taken


def when(timestamp: str | None) -> str | None:
    return timestamp and timestamp[:19].replace("T", " ") + "Z"


def default_form(path: Path | None, usual: RecordForm = "protobuf") -> RecordForm:
    """What the file's name says, so that the file reads back."""
    if path is None:
        return "json" if sys.stdout.isatty() else usual
    form = FORM_OF_SUFFIX.get(path.suffix.lower(), usual)
    return usual if form == "tfjob" else form


def content(data: bytes, form: OutputForm, path: Path | None) -> None:
    is_binary = form in ("protobuf", "delimited", "raw")
    if path and str(path) != "-":
        path.write_bytes(data)
    elif is_binary and sys.stdout.isatty():
        raise ClusterbookError(
            "That is binary, so it is not for a terminal. Use -o FILE or a pipe, or --as json."
        )
    else:
        sys.stdout.buffer.write(data if is_binary or data.endswith(b"\n") else data + b"\n")
        sys.stdout.buffer.flush()
