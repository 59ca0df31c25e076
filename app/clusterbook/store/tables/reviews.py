"""Protected labels, and the requests to move them."""

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class Protection(SQLModel, table=True):
    __tablename__ = "protections"

    id: str = Field(primary_key=True, sa_type=Sorted)  # LABEL, or LABEL:SCOPE.
    label: str
    scope: str | None = None
    created_by: str
    created_at: str


class LabelRequest(SQLModel, table=True):
    __tablename__ = "requests"
    __table_args__ = (
        Index("requests_by_record", "name", "id"),
        Index("requests_by_state", "state", "id"),
    )

    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    kind: str
    name: str = Field(sa_type=Sorted)
    label: str
    version: int
    before: int | None = None
    message: str
    state: str
    asked_by: str
    asked_at: str
    asker_hands: list[str] = Field(sa_type=JSON)  # The asker's `Caller.identities`.
    closed_by: str | None = None
    closed_at: str | None = None
    reply: str = ""
