"""The filters that templates use."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from markupsafe import Markup, escape

from clusterbook.definition.diff import show
from clusterbook.text import plural


def ago(timestamp: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
    if not -60 < seconds < 30 * 86400:
        return timestamp[:10]
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"


def label_cells(rows: Markup, headings: Sequence[str]) -> Markup:
    """Gives each cell its column's heading, which a phone shows beside it in place of the table's head.

    Users' text is escaped by now, so every match is one of the template's own tags.
    """
    labels = [escape(heading.lstrip(">")) for heading in headings]

    def label_row(row: re.Match[str]) -> str:
        remaining = iter(labels)
        return re.sub(r"<t[dh]\b", lambda tag: f'{tag[0]} data-label="{next(remaining)}"', row[0])

    return Markup(re.sub(r"<tr\b.*?</tr>", label_row, rows, flags=re.DOTALL))


FILTERS: dict[str, Callable[..., str]] = {
    "ago": ago,
    "label_cells": label_cells,
    "number": "{:,}".format,
    "plural": plural,
    "show": show,
}
