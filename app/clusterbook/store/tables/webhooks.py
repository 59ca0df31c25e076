"""Webhooks, each with how far along the audit log it has been sent."""

from typing import Any

from sqlalchemy import JSON, BigInteger
from sqlmodel import Field, SQLModel


class Webhook(SQLModel, table=True):
    __tablename__ = "webhooks"

    # The number of the audit entry that made it, so an id is never used twice.
    id: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    url: str
    secret: str
    scope: str | None = None
    actions: list[str] = Field(sa_type=JSON)  # Empty for all that happens to clusters and profiles.
    created_by: str
    created_at: str

    sent_through: int = Field(sa_type=BigInteger)  # The last audit entry that needs no more sending.
    failures: int = 0  # In a row.
    last_delivery: dict[str, Any] = Field(sa_type=JSON)
    # Which process is sending, and when another may: after that one's lease, or after a failure's pause.
    sender: str = ""
    free_at: int = Field(default=0, sa_type=BigInteger)  # Seconds since 1970, by the database's clock.
