"""The token named "admin", which `serve` makes first, and which CLUSTERBOOK_ADMIN_TOKEN sets."""

from collections.abc import Callable
from typing import Literal

from sqlmodel import Session, col, select

from clusterbook.errors import Conflict
from clusterbook.store.audit_log import audit
from clusterbook.store.callers import tokens
from clusterbook.store.callers.access import OPERATOR
from clusterbook.store.callers.credentials import digest
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.tables.access import RevokedSecret, Token

NAME = "admin"

Outcome = Literal["unchanged", "created", "replaced", "revoked", "perhaps revoked"]


def generate(database: Database, keep: Callable[[str], None]) -> str | None:
    """A secret for a database that has no token yet. If `keep` fails, no token is made."""
    with database.write() as session:
        if session.exec(select(Token).limit(1)).first():
            return None
        secret = tokens.add(session, OPERATOR, Token(name=NAME, role="admin"))["token"]
        keep(secret)
        return secret


def set_secret(database: Database, secret: str) -> Outcome:
    """Makes this the admin token's secret, unless that would bring back one that was revoked or replaced."""
    token_hash = digest(secret.encode())
    with database.write() as session:
        admin = session.get(Token, NAME)
        holder = session.exec(select(Token).where(Token.hash == token_hash)).first()
        if holder and (holder is admin or admin is None):
            return "unchanged"
        if holder:
            raise Conflict(
                f'CLUSTERBOOK_ADMIN_TOKEN holds the secret of the token "{holder.name}", so it cannot '
                f'replace that of "{NAME}". Give it a value of its own, or unset it.'
            )
        if session.get(RevokedSecret, token_hash):
            return "revoked"
        if _may_be_an_unknown_revoked_secret(session, secret):
            return "perhaps revoked"
        if admin is None:
            tokens.add(session, OPERATOR, Token(name=NAME, role="admin"), secret)
            return "created"
        if admin.created_by != OPERATOR.name:
            raise Conflict(
                f'CLUSTERBOOK_ADMIN_TOKEN sets the token "{NAME}", but {admin.created_by} has made another '
                "of that name. Unset the variable, or revoke that token first."
            )
        session.add(RevokedSecret(hash=admin.hash, token_name=NAME))
        admin.hash, admin.created_at = token_hash, now()
        audit.append(session, OPERATOR, "token_replace", "tokens", NAME)
        return "replaced"


def _may_be_an_unknown_revoked_secret(session: Session, secret: str) -> bool:
    """The admin token may have had any secret, and every other token had one with the prefix."""
    unknown = select(RevokedSecret).where(col(RevokedSecret.hash).startswith("unknown:"))
    if not secret.startswith(tokens.PREFIX):
        unknown = unknown.where(RevokedSecret.token_name == NAME)
    return session.exec(unknown.limit(1)).first() is not None
