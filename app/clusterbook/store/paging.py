"""Lists are paged by key, not by offset, so that a late page costs as little as the first."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlmodel import Session

from clusterbook.findings import bad_parameter
from clusterbook.text import quote

DEFAULT_LIMIT = 50
MAX_LIMIT = 1000

Row = TypeVar("Row")


@dataclass(frozen=True)
class Window:
    """Which page of a list is wanted."""

    limit: int = DEFAULT_LIMIT
    cursor: str = ""

    def after(self, pattern: str) -> str | None:
        """The key that the page starts after, which must match the pattern. None for the first page."""
        if self.cursor and not re.fullmatch(pattern, self.cursor):
            raise bad_parameter(
                f"{quote(self.cursor)} is not a cursor of this list. Pass the `next` of a page."
            )
        return self.cursor or None

    def rows(
        self, session: Session, query: Any, cursor_of: Callable[[Row], object]
    ) -> tuple[list[Row], str | None]:
        """One page of an ordered query, and the cursor of the next page if there is one."""
        limit = min(self.limit, MAX_LIMIT)
        rows = list(session.exec(query.limit(limit + 1)))
        if len(rows) <= limit:
            return rows, None
        return rows[:limit], str(cursor_of(rows[limit - 1]))


FIRST_PAGE = Window()
