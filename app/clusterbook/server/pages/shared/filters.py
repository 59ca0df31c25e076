"""The filters that templates use."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from markupsafe import Markup, escape

from clusterbook.api_types.records import Change
from clusterbook.definition.diff import renumbered, show, task_of
from clusterbook.text import listing, plural
from clusterbook.wire.addresses import open_address, split_replicas


def ago(timestamp: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
    if not -60 < seconds < 30 * 86400:
        return timestamp[:10]
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"


def replicas(address: str) -> str:
    return " | ".join(split_replicas(address))


def open_meaning(address: str) -> str:
    """Nothing for a fixed address."""
    opened = open_address(address)
    if opened is None:
        return ""
    meaning = "host from the launch" if opened.port else "from the launch"
    return f"{meaning}, and any further tasks" if opened.takes_rest else meaning


def removed_and_added(changes: list[Change]) -> dict[str, list[str]]:
    """Only if tasks are renumbered too, since a table by index then hides which hosts went and came."""
    if not renumbered(changes):
        return {}
    tasks = [change for change in changes if task_of(change["path"])]
    before, after = [change["before"] for change in tasks], [change["after"] for change in tasks]
    passed_over = {None, *(set(before) & set(after))}
    return {
        "Removed": [address for address in before if address not in passed_over],
        "Added": [address for address in after if address not in passed_over],
    }


def label_cells(rows: Markup, headings: Sequence[str]) -> Markup:
    """Gives each cell its column's heading, which a phone shows beside it in place of the table's head.

    Users' text is escaped by now, so every match is one of the template's own tags.
    """
    labels = [escape(heading.lstrip(">")) for heading in headings]

    def label_row(row: re.Match[str]) -> str:
        remaining = iter(labels)
        return re.sub(r"<t[dh]\b", lambda tag: f'{tag[0]} data-label="{next(remaining)}"', row[0])

    return Markup(re.sub(r"<tr\b.*?</tr>", label_row, rows, flags=re.DOTALL))


FILTERS: dict[str, Callable[..., object]] = {
    "ago": ago,
    "label_cells": label_cells,
    "listing": listing,
    "number": "{:,}".format,
    "open_meaning": open_meaning,
    "plural": plural,
    "removed_and_added": removed_and_added,
    "replicas": replicas,
    "show": show,
    "task_of": task_of,
}
