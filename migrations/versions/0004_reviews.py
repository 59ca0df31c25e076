"""Protected labels, and the requests to move them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

SORTED = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "protections",
        sa.Column("id", SORTED, primary_key=True),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("scope", sa.String()),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("created_at", sa.String(), nullable=False),
    )
    op.create_table(
        "requests",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("name", SORTED, nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("before", sa.Integer()),
        sa.Column("message", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("asked_by", sa.String(), nullable=False),
        sa.Column("asked_at", sa.String(), nullable=False),
        sa.Column("asker_hands", sa.JSON(), nullable=False),
        sa.Column("closed_by", sa.String()),
        sa.Column("closed_at", sa.String()),
        sa.Column("reply", sa.String(), nullable=False),
    )
    op.create_index("requests_by_record", "requests", ["name", "id"])
    op.create_index("requests_by_state", "requests", ["state", "id"])
