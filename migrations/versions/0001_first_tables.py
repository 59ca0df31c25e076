"""The tables of release 0.1.0."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.String()
SORTED = sa.String().with_variant(sa.String(collation="C"), "postgresql")
INTEGER = sa.Integer()


def key(name: str, kind: Any = SORTED) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def column(name: str, kind: Any = TEXT, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=nullable)


def upgrade() -> None:
    op.create_table(
        "records", key("kind", TEXT), key("name"), column("newest", INTEGER), column("archived", sa.Boolean())
    )
    op.create_table(
        "versions",
        key("kind", TEXT),
        key("name"),
        key("number", INTEGER),
        column("sha256"),
        column("author"),
        column("message"),
        column("created_at"),
        column("strategy", nullable=True),
        column("profile_name", nullable=True),
        column("profile_version", INTEGER, nullable=True),
        column("task_count", INTEGER),
        column("summary", sa.JSON()),
        column("findings", sa.JSON()),
    )
    op.create_table(
        "contents",
        key("kind", TEXT),
        key("name"),
        key("number", INTEGER),
        column("changed_paths", sa.LargeBinary()),
        column("body", sa.LargeBinary()),
    )
    op.create_table("labels", key("kind", TEXT), key("name"), key("label"), column("version", INTEGER))
    op.create_table(
        "launches",
        key("name"),
        key("id"),
        column("version", INTEGER),
        column("created_at", SORTED),
        column("created_by"),
        column("last_fetch_at", SORTED),
        column("pruned", sa.Boolean()),
        sa.Index("launches_by_time", "name", "created_at"),
        sa.Index("launches_by_version", "name", "version", "created_at"),
        sa.Index("launches_by_last_fetch", "pruned", "last_fetch_at"),
    )
    op.create_table(
        "board_parts",
        key("name"),
        key("launch"),
        key("part", INTEGER),
        column("count", INTEGER),
        column("fetches", sa.JSON()),
    )
    op.create_table(
        "tokens",
        key("name"),
        column("hash"),
        column("role"),
        column("scope", nullable=True),
        column("created_at"),
        column("expires_at", nullable=True),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "sign_ins",
        key("hash", TEXT),
        column("token_hash"),
        column("is_link", sa.Boolean()),
        column("expires_at", SORTED),
    )
    op.create_table(
        "audit",
        key("sequence", sa.BigInteger()),
        column("time", SORTED),
        column("actor"),
        column("address"),
        column("action"),
        column("kind"),
        column("record"),
        column("version", INTEGER, nullable=True),
        column("detail", sa.JSON()),
        column("previous_hash"),
        column("hash"),
        sa.Index("audit_by_record", "record", "sequence"),
        sa.Index("audit_by_actor", "actor", "sequence"),
        sa.Index("audit_by_action", "action", "sequence"),
        sa.Index("audit_by_time", "time", "sequence"),
    )
    head = op.create_table(
        "head", key("id", INTEGER), column("sequence", sa.BigInteger()), column("hash"), column("time")
    )
    op.bulk_insert(head, [{"id": 1, "sequence": 0, "hash": "0" * 64, "time": ""}])
