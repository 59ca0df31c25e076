"""All that the commands print. Stored text passes through `printable`, so it cannot drive a terminal."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeVar, cast, get_args

import typer

from clusterbook.api_types.common import Finding
from clusterbook.api_types.forms import FORM_OF_SUFFIX, OutputForm, RecordForm
from clusterbook.api_types.records import Change, LabelMove
from clusterbook.errors import ClusterbookError
from clusterbook.text import printable

Item = TypeVar("Item")
CHANGES_SHOWN = 40


def line(text: str, colour: str | None = None, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    text = _encodable(printable(text), stream)
    if colour and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = typer.style(text, fg=colour)
    if err:
        sys.stdout.flush()
    print(text, file=stream)


def _encodable(text: str, stream: TextIO) -> str:
    return text.encode(stream.encoding, "backslashreplace").decode(stream.encoding)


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


def label_moves(moves: Iterable[LabelMove], dry_run: bool) -> None:
    for move in moves:
        label, target = move["label"], f"version {move['version']}"
        now = f"version {move['before']}" if move["before"] else "nothing"
        if move["state"] == "moved":
            was = f", in place of {now}" if move["before"] else ""
            line(f"  label {label}: {'would name' if dry_run else 'now names'} {target}{was}")
            continue
        if move["state"] == "declined":
            outcome = f"request {move['request']} for {target} was turned down"
        elif move["request"]:
            outcome = f"request {move['request']} for {target} waits for approval"
        else:
            outcome = f"a request for {target} would be opened"
        line(f"  label {label}: protected, so it still names {now}; {outcome}", "yellow")


def as_json(value: object, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str = "Nothing to show."
) -> None:
    cells = [[printable("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows]
    if not cells:
        notice(when_empty)
        return
    from tabulate import tabulate

    # The last column is not padded, so one long value does not widen every row.
    alignment = ["left"] * (len(header) - 1) + [None]
    titled = [[title.upper() for title in header], *cells]
    text = tabulate(titled, tablefmt="plain", colalign=alignment, disable_numparse=True)
    print(_encodable(text, sys.stdout))


def first(items: Iterable[Item], limit: int) -> list[Item]:
    taken = list(islice(items, limit + 1 if limit else None))
    if limit and len(taken) > limit:
        notice(f"Showing the newest {limit}. Use --limit 0 for all.")
        taken.pop()
    return taken


def when(timestamp: str | None) -> str | None:
    return timestamp and timestamp[:19].replace("T", " ") + "Z"


def form_named_by(path: Path | None) -> OutputForm | None:
    return FORM_OF_SUFFIX.get(path.suffix.lower()) if path else None


def default_form(path: Path | None, usual: RecordForm = "protobuf") -> RecordForm:
    """What the file's name says, so that the file reads back, if any message can be written that way."""
    if path is None:
        return "json" if sys.stdout.isatty() else usual
    form = form_named_by(path)
    return cast(RecordForm, form) if form in get_args(RecordForm) else usual


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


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
