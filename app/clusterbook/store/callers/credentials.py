"""From a token's secret, or from a person, to the caller that it stands for."""

import hashlib
from typing import NamedTuple, cast

from sqlmodel import Session, select

from clusterbook.api_types.common import Role
from clusterbook.errors import Unauthorized
from clusterbook.store.callers.access import RANKS, Caller, Maker
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.tables.access import Person, Token


class Credential(NamedTuple):
    """What a token stands for. It stays true until the audit log grows, so it may be cached until then."""

    caller: Caller
    expires_at: str | None


def digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def by_hash(database: Database, token_hash: str) -> Credential:
    with database.read() as session:
        return find(session, token_hash)


def find(session: Session, token_hash: str) -> Credential:
    token = session.exec(select(Token).where(Token.hash == token_hash)).first()
    if token is None:
        raise Unauthorized("That token is not known here. It may be mistyped or revoked.")
    role = cast(Role, token.role)
    if token.person_id is None:
        makers = tuple(Maker(*made) for made in token.makers.items())
        return Credential(Caller(token.name, role, token.scope, makers=makers), token.expires_at)
    owner = caller_of_person(session.get_one(Person, token.person_id))
    if RANKS[role] < RANKS[owner.role]:
        owner = owner._replace(role=role, scope=owner.scope_as(role), read_scope=None)
    return Credential(owner._replace(personal_token=token.name.partition(":")[2]), token.expires_at)


def caller_of(credential: Credential, address: str) -> Caller:
    require_unexpired(credential)
    return credential.caller._replace(address=address)


def require_unexpired(credential: Credential) -> None:
    """Runs on each use of a token, since time passes without an audit entry."""
    caller, expires_at = credential
    if expires_at and expires_at <= now():
        if caller.personal_token:
            raise Unauthorized(f'Your token "{caller.personal_token}" has expired. Sign in to make another.')
        raise Unauthorized(f'The token "{caller.name}" has expired. Ask an admin for a new one.')


def caller_of_person(person: Person, address: str = "") -> Caller:
    if person.shut_out:
        raise Unauthorized(f"An admin has shut {person.name} out.")
    if person.role is None:
        raise Unauthorized(f"{person.name} is no longer in a group that may use Clusterbook.")
    return Caller(person.name, cast(Role, person.role), person.scope, address, person.read_scope, person.id)
