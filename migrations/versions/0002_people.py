"""People, who made each token, and the secrets that were revoked."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.String()
SORTED = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "people",
        sa.Column("id", SORTED, primary_key=True),
        sa.Column("issuer", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("name", SORTED, nullable=False, unique=True),
        sa.Column("role", TEXT),
        sa.Column("scope", TEXT),
        sa.Column("read_scope", TEXT),
        sa.Column("shut_out", sa.Boolean(), nullable=False),
        sa.Column("signed_in_at", TEXT, nullable=False),
        sa.UniqueConstraint("issuer", "subject"),
    )
    with op.batch_alter_table("sign_ins") as sign_ins:
        sign_ins.alter_column("token_hash", nullable=True)
        sign_ins.add_column(sa.Column("person_id", TEXT))

    op.add_column("tokens", sa.Column("created_by", TEXT, nullable=False, server_default=""))
    op.add_column("tokens", sa.Column("makers", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("tokens", sa.Column("person_id", TEXT))
    op.execute(
        """
        UPDATE tokens SET created_by = coalesce((
            SELECT actor FROM audit WHERE action = 'token_create' AND record = tokens.name
            ORDER BY sequence DESC LIMIT 1
        ), '')
        """
    )

    op.create_table(
        "revoked_secrets",
        sa.Column("hash", SORTED, primary_key=True),
        sa.Column("token_name", TEXT, nullable=False),
    )
    op.execute(
        """
        INSERT INTO revoked_secrets (hash, token_name)
        SELECT 'unknown:' || sequence, record FROM audit WHERE action = 'token_revoke'
        """
    )
