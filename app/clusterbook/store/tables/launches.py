"""Launches and their boards."""

from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class Launch(SQLModel, table=True):
    __tablename__ = "launches"
    __table_args__ = (
        Index("launches_by_time", "name", "created_at"),
        Index("launches_by_version", "name", "version", "created_at"),
        Index("launches_by_last_fetch", "pruned", "last_fetch_at"),
    )

    name: str = Field(primary_key=True, sa_type=Sorted)
    id: str = Field(primary_key=True, sa_type=Sorted)
    version: int
    created_at: str = Field(sa_type=Sorted)
    created_by: str
    last_fetch_at: str = Field(sa_type=Sorted)
    pruned: bool = False


class BoardPart(SQLModel, table=True):
    """The fetches of a run of ranks: a row for each task would cost more than the fetch itself."""

    __tablename__ = "board_parts"

    name: str = Field(primary_key=True, sa_type=Sorted)
    launch: str = Field(primary_key=True, sa_type=Sorted)
    part: int = Field(primary_key=True)
    count: int
    fetches: dict[str, Any] = Field(sa_type=JSON)  # rank: [milliseconds since 1970, address]
