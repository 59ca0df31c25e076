"""Tokens, people and browser sign-ins."""

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class Token(SQLModel, table=True):
    __tablename__ = "tokens"

    name: str = Field(primary_key=True, sa_type=Sorted)
    role: str
    scope: str | None = None
    expires_at: str | None = None
    # `tokens.add` fills in these three.
    hash: str = Field(default="", unique=True)
    created_at: str = ""
    created_by: str = ""
    # From identity to time: see `Caller.makers`.
    makers: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    # Set on a person's own token, whose name is then "<person id>:<the name that they chose>".
    person_id: str | None = None


class RevokedSecret(SQLModel, table=True):
    """Kept so that a secret that was revoked or replaced never works again."""

    __tablename__ = "revoked_secrets"

    # Release 0.1.0 kept no hash of what it revoked. Those rows have "unknown:<audit entry's number>".
    hash: str = Field(primary_key=True, sa_type=Sorted)
    token_name: str


class Person(SQLModel, table=True):
    """Someone who has signed in through OpenID Connect, with what their groups gave them the last time."""

    __tablename__ = "people"
    __table_args__ = (UniqueConstraint("issuer", "subject"),)

    id: str = Field(primary_key=True, sa_type=Sorted)
    issuer: str
    subject: str
    name: str = Field(default="", unique=True, sa_type=Sorted)
    role: str | None = None
    scope: str | None = None
    read_scope: str | None = None
    shut_out: bool = False
    signed_in_at: str = ""


class SignIn(SQLModel, table=True):
    """A browser's session, or a link that can be traded for one. It is of a token or of a person."""

    __tablename__ = "sign_ins"

    token_hash: str | None = None
    person_id: str | None = None
    is_link: bool = False
    # `sign_ins.add` fills in these two.
    hash: str = Field(default="", primary_key=True)
    expires_at: str = Field(default="", sa_type=Sorted)
