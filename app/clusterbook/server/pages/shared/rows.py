"""One page of a table that has a row for each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

ROWS_A_PAGE = 50


@dataclass(frozen=True)
class Rows:
    every: Sequence[Any]
    shown: Sequence[Any]
    page: int
    pages: int
    first: int  # The position of the first row shown, from 1.

    @property
    def total(self) -> int:
        return len(self.every)


def page_of(rows: Sequence[Any], page: int = 1, size: int = ROWS_A_PAGE) -> Rows:
    """A page past either end is the nearest one, since a list can shrink under a link to it."""
    pages = max(1, -(-len(rows) // size))
    page = min(max(page, 1), pages)
    start = (page - 1) * size
    return Rows(rows, rows[start : start + size], page, pages, start + 1)


def matches(search: str, *cells: object) -> bool:
    return search.strip().lower() in " ".join(map(str, cells)).lower()
