"""The index of hosts, what `apply` last set, and two more facts about each version."""

import zlib

import sqlalchemy as sa
from alembic import op
from google.protobuf.message import DecodeError

from clusterbook.store.machines.host_index import pack
from clusterbook.wire.schema import parse

revision = "0003"
down_revision = "0002"

SORTED = sa.String().with_variant(sa.String(collation="C"), "postgresql")
CLUSTERS_AT_ONCE = 100
NEWEST_AND_LABELLED = sa.text("""
    SELECT name, number, body FROM contents JOIN (
        SELECT kind, name, newest AS number FROM records WHERE kind = 'clusters' AND name IN :names
        UNION SELECT kind, name, version FROM labels WHERE kind = 'clusters' AND name IN :names
    ) AS wanted USING (kind, name, number)
""").bindparams(sa.bindparam("names", expanding=True))


def upgrade() -> None:
    # Left empty for the rollbacks of 0.1.0, whose audit entries do not vouch for it.
    op.add_column("versions", sa.Column("rollback_of", sa.Integer(), nullable=True))
    op.add_column(
        "versions", sa.Column("takes_rest", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "last_applies",
        sa.Column("kind", sa.String(), primary_key=True),
        sa.Column("name", SORTED, primary_key=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("requests", sa.JSON(), nullable=False),
    )
    host_index = op.create_table(
        "host_index",
        sa.Column("bucket", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("name", SORTED, primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("uses", sa.String(), nullable=False),
        sa.Index("host_index_by_version", "name", "version"),
        sqlite_with_rowid=False,
    )
    fill(host_index)


def fill(host_index: sa.Table) -> None:
    connection = op.get_bind()
    names = connection.scalars(sa.text("SELECT name FROM records WHERE kind = 'clusters'")).all()
    for start in range(0, len(names), CLUSTERS_AT_ONCE):
        stored = connection.execute(NEWEST_AND_LABELLED, {"names": names[start : start + CLUSTERS_AT_ONCE]})
        rows = []
        for name, number, body in stored.all():
            try:
                rows += pack(name, number, parse("ServerDef", zlib.decompress(body)))
            except (zlib.error, DecodeError, TypeError):
                continue  # A damaged version must not stop an upgrade. `audit verify` names it.
        if rows:
            connection.execute(host_index.insert(), rows)
