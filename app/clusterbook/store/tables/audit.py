"""The audit log."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class AuditEntry(SQLModel, table=True):
    __tablename__ = "audit"
    __table_args__ = (
        Index("audit_by_record", "record", "sequence"),
        Index("audit_by_actor", "actor", "sequence"),
        Index("audit_by_action", "action", "sequence"),
        Index("audit_by_time", "time", "sequence"),
    )

    sequence: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    time: str = Field(sa_type=Sorted)
    actor: str
    address: str
    action: str
    kind: str
    record: str
    version: int | None = None
    detail: dict[str, Any] = Field(sa_type=JSON)
    previous_hash: str
    hash: str


class Head(SQLModel, table=True):
    """One row: the audit log's last entry. Every change moves it, which tells each process what is stale."""

    __tablename__ = "head"

    id: int = Field(default=1, primary_key=True, sa_column_kwargs={"autoincrement": False})
    sequence: int = Field(sa_type=BigInteger)
    hash: str
    time: str
