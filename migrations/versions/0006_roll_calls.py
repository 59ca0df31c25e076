"""Roll calls, what a launch was pinned with, and the ids of deleted launches."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.String()
SORTED = sa.String().with_variant(sa.String(collation="C"), "postgresql")
INTEGER = sa.Integer()
BOOLEAN = sa.Boolean()


def keys(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, SORTED, primary_key=True) for name in names]


def required(name: str, kind: Any = TEXT) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def upgrade() -> None:
    op.add_column("launches", sa.Column("has_gaps", BOOLEAN, nullable=False, server_default=sa.false()))
    op.add_column("launches", sa.Column("ref", TEXT))
    op.add_column("launches", sa.Column("owner", TEXT))
    op.add_column("launches", sa.Column("seat_count", INTEGER))
    op.execute("UPDATE launches SET has_gaps = pruned")

    op.create_table("deleted_launches", *keys("name", "id"))
    _remember_deleted_launches()

    op.create_table(
        "attempts",
        *keys("name", "launch"),
        sa.Column("number", INTEGER, primary_key=True, autoincrement=False),
        required("random_id"),
        required("began_at"),
        required("changed_at", SORTED),
        required("revision", INTEGER),
        required("stage"),
        required("state"),
        sa.Column("cause", TEXT),
        sa.Column("culprit", TEXT),
        sa.Column("audit", TEXT),
        required("is_active", BOOLEAN),
        sa.Column("size", INTEGER),
        required("seat_count", INTEGER),
        required("counts", sa.JSON()),
        required("not_awaited", INTEGER),
        required("chief_is_done", BOOLEAN),
        required("was_overtaken", BOOLEAN),
    )
    op.create_index("attempts_by_activity", "attempts", ["is_active", "name"])
    op.create_index("attempts_by_state", "attempts", ["name", "state", "changed_at"])
    op.create_index("attempts_by_audit", "attempts", ["audit"])
    op.create_table(
        "members",
        *keys("name", "launch", "task", "process"),
        required("attempt", INTEGER),
        required("is_awaited", BOOLEAN),
        required("proves", BOOLEAN),
        required("beats", BOOLEAN),
        required("state"),
        sa.Column("address", TEXT),
        sa.Column("endpoint", SORTED),
        sa.Column("machine", TEXT),
        required("client"),
        required("joined_at"),
        required("seen_at", SORTED),
        required("is_replaced", BOOLEAN),
        sa.Column("exit_code", INTEGER),
        sa.Column("signal", TEXT),
        sa.Column("tail", TEXT),
        sa.Column("notes", TEXT),
        sa.Column("fault", TEXT),
    )
    op.create_index("members_by_endpoint", "members", ["name", "launch", "attempt", "endpoint"])


def _remember_deleted_launches() -> None:
    """From the audit log. An id that release 0.1.0 has pinned again keeps that pin."""
    audit = sa.table("audit", sa.column("action"), sa.column("record"), sa.column("detail", sa.JSON))
    launches = sa.table("launches", sa.column("name"), sa.column("id"))
    launch_id = audit.c.detail["launch"].as_string()
    is_pinned = sa.exists().where(launches.c.name == audit.c.record, launches.c.id == launch_id)
    deleted = sa.select(audit.c.record, launch_id).where(audit.c.action == "launch_delete", ~is_pinned)
    table = sa.table("deleted_launches", sa.column("name"), sa.column("id"))
    op.execute(table.insert().from_select(["name", "id"], deleted.distinct()))
