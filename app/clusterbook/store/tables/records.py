"""Clusters and profiles, with their versions and labels."""

from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel

from clusterbook.api_types.records import stamp
from clusterbook.store.tables.columns import Sorted


class Record(SQLModel, table=True):
    __tablename__ = "records"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    newest: int
    archived: bool = False


class Version(SQLModel, table=True):
    __tablename__ = "versions"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    number: int = Field(primary_key=True)
    sha256: str
    author: str
    message: str
    created_at: str
    strategy: str | None = None
    profile_name: str | None = None
    profile_version: int | None = None
    rollback_of: int | None = None  # The version that a rollback went back to.
    task_count: int
    takes_rest: bool = False  # Whether a job ends in `+`, so that a launch may have more tasks.
    summary: list[str] = Field(sa_type=JSON)
    findings: list[Any] = Field(sa_type=JSON)

    @property
    def stamp(self) -> str:
        return stamp(self.number, self.sha256)

    @property
    def profile(self) -> str | None:
        return self.profile_name and f"{self.profile_name}@{self.profile_version}"

    def holds_the_same(self, other: "Version") -> bool:
        return (self.sha256, self.strategy, self.profile) == (other.sha256, other.strategy, other.profile)


class Content(SQLModel, table=True):
    """A version's large parts, in a table of their own so that lists never read them. Both are zlib data."""

    __tablename__ = "contents"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    number: int = Field(primary_key=True)
    changed_paths: bytes
    body: bytes


class Label(SQLModel, table=True):
    __tablename__ = "labels"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    label: str = Field(primary_key=True, sa_type=Sorted)
    version: int
