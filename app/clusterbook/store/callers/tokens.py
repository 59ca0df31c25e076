"""Makes, lists and revokes tokens. Only their hashes are kept."""

import re
import secrets
from typing import Any, cast

from sqlmodel import Session, col, select

from clusterbook.api_types.access import LONGEST_DAYS, LONGEST_PERSONAL_DAYS, NewToken, TokenInfo
from clusterbook.api_types.common import Page, Role
from clusterbook.definition.names import NAME, check_name
from clusterbook.errors import Conflict, Forbidden, NotFound
from clusterbook.findings import bad_parameter
from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import OPERATOR, Caller
from clusterbook.store.callers.credentials import caller_of_person, digest
from clusterbook.store.callers.scopes import check_scope
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.access import Person, RevokedSecret, Token
from clusterbook.text import quote

PREFIX = "cbk_"
_SECRET_BYTES = 24
_STORED_NAME = f"([0-9a-f]+:)?{NAME}"
_DOUBLE_CLICK_SECONDS = 60


def secret_from(random: bytes) -> str:
    return PREFIX + random[:_SECRET_BYTES].hex()


def create(
    database: Database,
    caller: Caller,
    name: str,
    role: Role,
    scope: str | None = None,
    expires_in: float | None = None,
    secret: str | None = None,
) -> NewToken:
    """A plain token, which acts under its own name."""
    caller.require("admin")
    check_name("token", name)
    if role == "admin" and caller.personal_token:
        raise Forbidden(
            "A person's token cannot make an admin token, which would outlast it. Use the dashboard."
        )
    if scope is not None and role == "admin":
        raise bad_parameter(
            "An admin has no scope, since it could make itself another token. Leave the scope out."
        )
    check_scope(scope)
    token = Token(name=name, role=role, scope=scope, expires_at=_expiry(expires_in, LONGEST_DAYS))
    if caller != OPERATOR:
        token.makers = dict(caller.makers) | {caller.identity: now()}
    with database.write() as session:
        return add(session, caller, token, secret)


def create_personal(
    database: Database, caller: Caller, name: str, role: Role, expires_in: float, secret: str | None = None
) -> NewToken:
    """A token that acts as the caller, with at most that role."""
    if not caller.is_signed_in_person:
        raise Forbidden("To make a token that acts as you, sign in with your company account.")
    caller.require(role)
    check_name("token", name)
    expires_at = _expiry(expires_in, LONGEST_PERSONAL_DAYS)
    token = Token(
        name=f"{caller.person_id}:{name}", role=role, expires_at=expires_at, person_id=caller.person_id
    )
    with database.write() as session:
        caller_of_person(session.get_one(Person, caller.person_id))  # They may have just been shut out.
        return add(session, caller, token, secret)


def _expiry(seconds: float | None, longest_days: int) -> str | None:
    if seconds is None:
        return None
    if not 0 < seconds <= longest_days * 86400:
        raise bad_parameter(
            f"expires_in is {quote(seconds)} seconds. It must be above 0, and at most {longest_days:,} days."
        )
    return now(seconds)


def add(session: Session, caller: Caller, token: Token, secret: str | None = None) -> NewToken:
    """A repeat that comes at once with the same secret, as from a double click, gets the same answer."""
    secret = secret or secret_from(secrets.token_bytes(_SECRET_BYTES))
    token.hash, token.created_at, token.created_by = digest(secret.encode()), now(), caller.name
    if existing := session.get(Token, token.name):
        if existing.hash == token.hash and existing.created_at > now(-_DOUBLE_CLICK_SECONDS):
            return NewToken(**_info(session, existing), token=secret)
        raise Conflict(
            f'There is already a token named "{token.name.rpartition(":")[2]}". '
            "Revoke it first, or choose another name."
        )
    if session.get(RevokedSecret, token.hash):
        raise Conflict("This form has made a token before, which was revoked. Send it again for a new one.")
    session.add(token)
    audit.append(session, caller, "token_create", "tokens", token.name, detail=grant(token))
    return NewToken(**_info(session, token), token=secret)


def grant(token: Token) -> dict[str, Any]:
    """What a token's audit entry vouches for."""
    detail: dict[str, Any] = {"role": token.role, "scope": token.scope, "expires_at": token.expires_at}
    if token.makers:
        detail["makers"] = token.makers
    if token.person_id:
        detail["person_id"] = token.person_id
    return detail


def recover(database: Database) -> NewToken:
    """One more admin token, for whoever has the database and has lost theirs."""
    with database.write() as session:
        number = 1
        while session.get(Token, f"recovery-{number}"):
            number += 1
        return add(session, OPERATOR, Token(name=f"recovery-{number}", role="admin"))


def require_manager(caller: Caller) -> None:
    """An admin manages all tokens, and any other person their own."""
    if not caller.person_id:
        caller.require("admin")


def revoke(database: Database, caller: Caller, name: str, created_at: str | None = None) -> None:
    """`created_at` says which token of that name the caller saw."""
    require_manager(caller)
    if not name.startswith(f"{caller.person_id}:"):
        caller.require("admin")
    if not re.fullmatch(_STORED_NAME, name):
        raise bad_parameter(f"{quote(name)} cannot name a token. Use a name from the list of tokens.")
    with database.write() as session:
        token = session.get(Token, name)
        if token is None:
            if created_at:  # They saw it, so it has been revoked since, as by the first of two clicks.
                return
            raise NotFound(f"There is no token named {quote(name)}.")
        if created_at and created_at != token.created_at:
            raise Conflict(
                f'The token "{name}" that you saw is gone, and {token.created_by} has made a new one of that '
                "name. The new one was not revoked."
            )
        if is_last_lasting_admin(session, token):
            raise Conflict(f'"{name}" is the last admin token that never expires. Create another one first.')
        remove(session, caller, token)


def is_last_lasting_admin(session: Session, token: Token) -> bool:
    lasting_admins = select(Token.name).where(Token.role == "admin", col(Token.expires_at).is_(None))
    return session.exec(lasting_admins.limit(2)).all() == [token.name]


def remove(session: Session, caller: Caller, token: Token) -> None:
    session.delete(token)
    session.add(RevokedSecret(hash=token.hash, token_name=token.name))
    audit.append(session, caller, "token_revoke", "tokens", token.name)


def listing(database: Database, caller: Caller, window: Window = FIRST_PAGE) -> Page[TokenInfo]:
    require_manager(caller)
    query = select(Token).where(Token.name > (window.after(_STORED_NAME) or "")).order_by(Token.name)
    if not caller.may("admin"):
        query = query.where(Token.person_id == caller.person_id)
    with database.read() as session:
        rows: list[Token]
        rows, cursor = window.rows(session, query, lambda token: token.name)
        return {"items": [_info(session, token) for token in rows], "next": cursor}


def _info(session: Session, token: Token) -> TokenInfo:
    return {
        "name": token.name,
        "role": cast(Role, token.role),
        "scope": token.scope,
        "created_at": token.created_at,
        "created_by": token.created_by,
        "expires_at": token.expires_at,
        "expired": token.expires_at is not None and token.expires_at <= now(),
        "person": session.get_one(Person, token.person_id).name if token.person_id else None,
    }
