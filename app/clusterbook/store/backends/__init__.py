"""What differs between SQLite and PostgreSQL: connecting, beginning a transaction, and the write lock."""

import json
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from sqlalchemy import URL, Engine, Table, create_engine
from sqlmodel import Session, SQLModel

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

# Seconds that one query, or one wait for a lock, may take.
DEADLINE = 15
LONG_DEADLINE = 600

Purpose: TypeAlias = Literal["read", "write", "exclusive write"]


class Backend(Protocol):
    engine: Engine

    def begin(self, purpose: Purpose, deadline: int) -> AbstractContextManager[Session]:
        """A session in a transaction. An exclusive write holds the write lock until the block ends."""

    def insert(self, table: type[SQLModel] | Table) -> "sqlite.Insert | postgresql.Insert":
        """An INSERT that can take an ON CONFLICT clause."""


def pooled_engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        pool_size=8,
        max_overflow=24,
        pool_timeout=10,
        hide_parameters=True,
        json_serializer=lambda value: json.dumps(value, separators=(",", ":")),
        **options,
    )
