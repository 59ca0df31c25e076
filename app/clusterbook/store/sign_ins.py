"""Browser sessions and one-time sign-in links. Each is a secret of its own, which dies with its token."""

import secrets

from sqlmodel import Session, col, delete

from clusterbook.errors import Unauthorized
from clusterbook.store import tokens
from clusterbook.store.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.tables.access import SignIn

SESSION_SECONDS = 7 * 86400
LINK_SECONDS = 86400


def start(database: Database, token: str, as_link: bool = False) -> str:
    """The secret for a cookie, or for a link."""
    with database.write() as session:
        return _add(session, tokens.digest(token.encode()), as_link)


def redeem(database: Database, code: str) -> str:
    """Trades a link's secret for a cookie's, once."""
    with database.write() as session:
        link = _find(session, code, is_link=True)
        if link is None:
            raise Unauthorized("That sign-in link has been used or has expired. Sign in with a token.")
        session.delete(link)
        return _add(session, link.token_hash, is_link=False)


def caller_of(database: Database, cookie: str, address: str) -> Caller:
    with database.read() as session:
        row = _find(session, cookie, is_link=False)
        if row is None:
            raise Unauthorized("Your sign-in has ended.")
        return tokens.caller_of(tokens.find(session, row.token_hash), address)


def end(database: Database, cookie: str) -> None:
    with database.write() as session:
        session.exec(delete(SignIn).where(col(SignIn.hash) == tokens.digest(cookie.encode())))


def _find(session: Session, secret: str, is_link: bool) -> SignIn | None:
    row = session.get(SignIn, tokens.digest(secret.encode()))
    return row if row and row.is_link == is_link and row.expires_at > now() else None


def _add(session: Session, token_hash: str, is_link: bool) -> str:
    tokens.caller_of(tokens.find(session, token_hash), "")
    session.exec(delete(SignIn).where(col(SignIn.expires_at) < now()))
    secret = secrets.token_urlsafe(32)
    expires_at = now(LINK_SECONDS if is_link else SESSION_SECONDS)
    session.add(
        SignIn(
            hash=tokens.digest(secret.encode()), token_hash=token_hash, is_link=is_link, expires_at=expires_at
        )
    )
    return secret
