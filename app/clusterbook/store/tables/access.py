"""Tokens and browser sign-ins."""

from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class Token(SQLModel, table=True):
    __tablename__ = "tokens"

    name: str = Field(primary_key=True, sa_type=Sorted)
    hash: str = Field(unique=True)
    role: str
    scope: str | None = None
    created_at: str
    expires_at: str | None = None


class SignIn(SQLModel, table=True):
    """A browser's session, or a link that can be traded for one."""

    __tablename__ = "sign_ins"

    hash: str = Field(primary_key=True)
    token_hash: str
    is_link: bool
    expires_at: str = Field(sa_type=Sorted)
