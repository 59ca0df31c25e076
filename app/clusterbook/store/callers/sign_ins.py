"""Browser sessions and one-time sign-in links. Each is a secret of its own, and ends with its token."""

import secrets

from sqlmodel import Session, col, delete

from clusterbook.errors import Unauthorized
from clusterbook.store.callers import credentials
from clusterbook.store.callers.access import Caller
from clusterbook.store.callers.credentials import digest
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.tables.access import Person, SignIn

TOKEN_SECONDS = 7 * 86400
PERSON_SECONDS = 10 * 3600  # A working day.
LINK_SECONDS = 10 * 60  # A link is printed, and so may end up in a log.


def start(database: Database, token: str, as_link: bool = False) -> str:
    """The secret for a cookie, or for a link."""
    sign_in = SignIn(token_hash=digest(token.encode()), is_link=as_link)
    with database.read() as session:  # A stranger's guesses must not queue for the write lock.
        _caller(session, sign_in)
    with database.write() as session:
        return add(session, sign_in, LINK_SECONDS if as_link else TOKEN_SECONDS)


def redeem(database: Database, code: str) -> str:
    """Trades a link's secret for a cookie's, once."""
    with database.write() as session:
        link = _find(session, code, is_link=True)
        if link is None:
            raise Unauthorized("That sign-in link has been used or has expired. Sign in with a token.")
        _caller(session, link)
        session.delete(link)
        return add(session, SignIn(token_hash=link.token_hash), TOKEN_SECONDS)


def add(session: Session, sign_in: SignIn, seconds: int) -> str:
    """Stores it under a new secret, and returns that."""
    session.exec(delete(SignIn).where(col(SignIn.expires_at) < now()))
    secret = secrets.token_urlsafe(32)
    sign_in.hash, sign_in.expires_at = digest(secret.encode()), now(seconds)
    session.add(sign_in)
    return secret


def caller_of(database: Database, cookie: str, address: str) -> Caller:
    with database.read() as session:
        sign_in = _find(session, cookie, is_link=False)
        if sign_in is None:
            raise Unauthorized("Your sign-in has ended.")
        return _caller(session, sign_in, address)


def end(database: Database, cookie: str) -> None:
    with database.write() as session:
        session.exec(delete(SignIn).where(col(SignIn.hash) == digest(cookie.encode())))


def end_all_of(session: Session, person: Person) -> None:
    session.exec(delete(SignIn).where(col(SignIn.person_id) == person.id))


def _find(session: Session, secret: str, is_link: bool) -> SignIn | None:
    sign_in = session.get(SignIn, digest(secret.encode()))
    return sign_in if sign_in and sign_in.is_link == is_link and sign_in.expires_at > now() else None


def _caller(session: Session, sign_in: SignIn, address: str = "") -> Caller:
    if sign_in.token_hash:
        return credentials.caller_of(credentials.find(session, sign_in.token_hash), address)
    return credentials.caller_of_person(session.get_one(Person, sign_in.person_id), address)
