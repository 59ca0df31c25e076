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
    pruned: bool = False  # Nothing is left to prune.
    has_gaps: bool = False  # It was pruned at some time, so a task that is not on its board may have fetched.
    # Release 0.1.0 recorded none of these three.
    ref: str | None = None  # What the first task asked for.
    owner: str | None = None  # The identity of the token that began it.
    seat_count: int | None = None

    @property
    def is_from_0_1(self) -> bool:
        return self.ref is None


class DeletedLaunch(SQLModel, table=True):
    """An id that may not be pinned again, since copies of its version are still on tasks' disks."""

    __tablename__ = "deleted_launches"

    name: str = Field(primary_key=True, sa_type=Sorted)
    id: str = Field(primary_key=True, sa_type=Sorted)


class BoardPart(SQLModel, table=True):
    """The fetches of a run of ranks: a row for each task would cost more than the fetch itself."""

    __tablename__ = "board_parts"

    name: str = Field(primary_key=True, sa_type=Sorted)
    launch: str = Field(primary_key=True, sa_type=Sorted)
    part: int = Field(primary_key=True)
    count: int
    # From "RANK", or "RANK.REPLICA" past the first replica, to [milliseconds since 1970, client's address].
    fetches: dict[str, Any] = Field(sa_type=JSON)
