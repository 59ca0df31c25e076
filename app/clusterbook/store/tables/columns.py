"""Column types that the tables share."""

from typing import Any

from sqlalchemy import String

# PostgreSQL would otherwise sort by its locale, and SQLite by bytes.
Sorted: Any = String().with_variant(String(collation="C"), "postgresql")
