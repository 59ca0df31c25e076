"""API tokens. Only their hashes are kept."""

import hashlib
import re
import secrets
from typing import cast

from sqlmodel import Session, col, select

from clusterbook.api_types.access import NewToken, TokenInfo
from clusterbook.api_types.common import Page, Role
from clusterbook.errors import Conflict, NotFound, Unauthorized
from clusterbook.findings import bad_parameter
from clusterbook.store import audit
from clusterbook.store.access import OPERATOR, SCOPE, Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.names import NAME, check_name
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.access import Token
from clusterbook.text import quote

LONGEST_LIFE = 100 * 365 * 86400


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def by_hash(database: Database, token_hash: str) -> TokenInfo:
    """The token, whose expiry `caller_of` checks on each use."""
    with database.read() as session:
        return find(session, token_hash)


def find(session: Session, token_hash: str) -> TokenInfo:
    row = session.exec(select(Token).where(Token.hash == token_hash)).first()
    if row is None:
        raise Unauthorized("That token is not known here. It may be mistyped or revoked.")
    return _info(row)


def caller_of(token: TokenInfo, address: str) -> Caller:
    if token["expires_at"] and token["expires_at"] <= now():
        raise Unauthorized(f'The token "{token["name"]}" has expired. Ask an admin for a new one.')
    return Caller(token["name"], token["role"], token["scope"], address)


def create(
    database: Database,
    caller: Caller,
    name: str,
    role: Role,
    scope: str | None = None,
    expires_in: float | None = None,
) -> NewToken:
    caller.require("admin")
    check_name("token", name)
    if scope is not None and role == "admin":
        raise bad_parameter(
            "An admin has no scope, since it could make itself another token. Leave the scope out."
        )
    if scope is not None and not re.fullmatch(SCOPE, scope):
        raise bad_parameter(
            f'{quote(scope)} is not a scope. Write a name with * or ? in it, such as "vision-*".'
        )
    if expires_in is not None and not 0 < expires_in <= LONGEST_LIFE:
        raise bad_parameter(
            f"A token cannot expire in {expires_in} seconds. Give from 1 second to 100 years."
        )
    with database.write() as session:
        if session.get(Token, name):
            raise Conflict(
                f'There is already a token named "{name}". Revoke it first, or choose another name.'
            )
        return _add(session, caller, name, role, scope, now(expires_in) if expires_in else None)


def create_first(database: Database, secret: str | None) -> NewToken | None:
    """The admin's token, if the database has none yet."""
    with database.write() as session:
        if session.exec(select(Token).limit(1)).first():
            return None
        return _add(session, OPERATOR, "admin", "admin", secret=secret)


def recover(database: Database) -> NewToken:
    """One more admin token, for whoever has the database and has lost theirs."""
    with database.write() as session:
        number = 1
        while session.get(Token, f"recovery-{number}"):
            number += 1
        return _add(session, OPERATOR, f"recovery-{number}", "admin")


def _add(
    session: Session,
    caller: Caller,
    name: str,
    role: Role,
    scope: str | None = None,
    expires_at: str | None = None,
    secret: str | None = None,
) -> NewToken:
    secret = secret or f"cbk_{secrets.token_hex(24)}"
    row = Token(
        name=name,
        hash=digest(secret.encode()),
        role=role,
        scope=scope,
        created_at=now(),
        expires_at=expires_at,
    )
    session.add(row)
    audit.append(session, caller, "token_create", "tokens", name, detail=grant(row))
    return NewToken(**_info(row), token=secret)


def grant(row: Token) -> dict[str, str | None]:
    return {"role": row.role, "scope": row.scope, "expires_at": row.expires_at}


def revoke(database: Database, caller: Caller, name: str) -> None:
    caller.require("admin")
    check_name("token", name)
    with database.write() as session:
        row = session.get(Token, name)
        if row is None:
            raise NotFound(f'There is no token named "{name}".')
        lasting_admins = select(Token).where(Token.role == "admin", col(Token.expires_at).is_(None))
        if not session.exec(lasting_admins.where(Token.name != name)).first():
            raise Conflict(f'"{name}" is the last admin token that never expires. Create another one first.')
        session.delete(row)
        audit.append(session, caller, "token_revoke", "tokens", name)


def listing(database: Database, caller: Caller, window: Window = FIRST_PAGE) -> Page[TokenInfo]:
    caller.require("admin")
    query = select(Token).where(Token.name > (window.after(NAME) or "")).order_by(Token.name)
    with database.read() as session:
        rows: list[Token]
        rows, cursor = window.rows(session, query, lambda token: token.name)
    return {"items": [_info(row) for row in rows], "next": cursor}


def _info(row: Token) -> TokenInfo:
    return {
        "name": row.name,
        "role": cast(Role, row.role),
        "scope": row.scope,
        "created_at": row.created_at,
        "expires_at": row.expires_at,
    }
