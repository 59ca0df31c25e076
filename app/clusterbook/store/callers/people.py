"""People who sign in through OpenID Connect. A person is their issuer and subject."""

import re
import secrets
from dataclasses import dataclass
from typing import Any, cast

from sqlmodel import Session, col, or_, select

from clusterbook.api_types.access import PersonInfo
from clusterbook.api_types.common import Page, Role
from clusterbook.errors import Forbidden, NotFound
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import Action
from clusterbook.store.callers import sign_ins, tokens
from clusterbook.store.callers.access import PERSON, Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.definitions import reviews
from clusterbook.store.names import check_text
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.access import Person, SignIn, Token
from clusterbook.text import quote

# ASCII alone, so that no address is a look-alike of another. A token's name has no "@" or ":".
_EMAIL = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._%+'-]{0,63}@[A-Za-z0-9.-]{1,189}")


@dataclass(frozen=True)
class Rights:
    """What someone's groups add up to. The fields are `Caller`'s, and no role means no access."""

    role: Role | None = None
    scope: str | None = None
    read_scope: str | None = None


@dataclass(frozen=True)
class Account:
    """What the provider vouches for."""

    issuer: str
    subject: str
    verified_email: str | None
    groups: list[str]


def sign_in(database: Database, account: Account, rights: Rights, address: str) -> str:
    """Brings the person up to date, and returns the secret for their cookie."""
    with database.write() as session:
        query = select(Person).where(Person.issuer == account.issuer, Person.subject == account.subject)
        person = session.exec(query).first()
        if person and person.shut_out:
            raise Forbidden(f"An admin has shut {person.name} out of Clusterbook.")
        if rights.role:
            person = person or Person(id=secrets.token_hex(6), issuer=account.issuer, subject=account.subject)
            person.signed_in_at = now()
            _update(session, person, account, rights, address)
            return sign_ins.add(session, SignIn(person_id=person.id), sign_ins.PERSON_SECONDS)
        if person:  # The refusal comes after the commit, so that their tokens stop too.
            _update(session, person, account, rights, address)
            sign_ins.end_all_of(session, person)
    raise Forbidden("You are in none of the groups that may use Clusterbook. Ask an admin which to join.")


def _update(session: Session, person: Person, account: Account, rights: Rights, address: str) -> None:
    before = logged(person)
    person.name = _name(session, person, account.verified_email)
    person.role, person.scope, person.read_scope = rights.role, rights.scope, rights.read_scope
    session.add(person)
    if logged(person) != before:
        _log(session, Caller(person.name, "reader", address=address), "person_update", person)


def _name(session: Session, person: Person, email: str | None) -> str:
    """What history shows. No two people have the same."""
    if not email or not _EMAIL.fullmatch(email):
        return PERSON + person.id
    email = email.lower()
    namesake = session.exec(select(Person).where(Person.name == email, Person.id != person.id)).first()
    return f"{email} ({person.id})" if namesake else email


def shut_out(database: Database, caller: Caller, who: str) -> PersonInfo:
    """Ends their sign-ins, their own tokens and their waiting requests, and refuses them from now on."""
    caller.require("admin")
    with database.write() as session:
        person = _find(session, who)
        if not person.shut_out:
            person.shut_out = True
            _log(session, caller, "person_shut_out", person)
            sign_ins.end_all_of(session, person)
            _revoke_tokens(session, caller, person)
            reviews.withdraw_all(session, caller, PERSON + person.id)
        return _infos(session, [person])[0]


def _revoke_tokens(session: Session, caller: Caller, person: Person) -> None:
    """Their own, and any admin token that they made, with which they could let themselves in again.

    The other plain tokens that they made stay, because jobs boot with them.
    """
    query = select(Token).where(or_(Token.person_id == person.id, Token.role == "admin"))
    for token in session.exec(query).all():
        is_theirs = token.person_id == person.id or PERSON + person.id in token.makers
        if is_theirs and not tokens.is_last_lasting_admin(session, token):
            tokens.remove(session, caller, token)


def let_in(database: Database, caller: Caller, who: str) -> PersonInfo:
    """Lets them sign in again. Nothing that shutting out has ended comes back."""
    caller.require("admin")
    with database.write() as session:
        person = _find(session, who)
        if person.shut_out:
            person.shut_out = False
            _log(session, caller, "person_let_in", person)
        return _infos(session, [person])[0]


def _find(session: Session, who: str) -> Person:
    check_text("name", who)
    person = session.exec(select(Person).where(or_(Person.id == who, Person.name == who.lower()))).first()
    if person is None:
        raise NotFound(f"Nobody has signed in with the name or id {quote(who)}.")
    return person


def _log(session: Session, caller: Caller, action: Action, person: Person) -> None:
    audit.append(session, caller, action, "people", person.name, detail=logged(person))


def logged(person: Person) -> dict[str, Any]:
    """What a person's audit entries vouch for."""
    return person.model_dump(exclude={"signed_in_at"})


def listing(database: Database, caller: Caller, window: Window = FIRST_PAGE) -> Page[PersonInfo]:
    caller.require("admin")
    query = select(Person).where(Person.name > (window.after("[ -~]+") or "")).order_by(Person.name)
    with database.read() as session:
        rows: list[Person]
        rows, cursor = window.rows(session, query, lambda person: person.name)
        return {"items": _infos(session, rows), "next": cursor}


def _infos(session: Session, people: list[Person]) -> list[PersonInfo]:
    made: dict[str, list[str]] = {PERSON + person.id: [] for person in people}
    unexpired = or_(col(Token.expires_at).is_(None), col(Token.expires_at) > now())
    for name, makers in session.exec(select(Token.name, Token.makers).where(unexpired).order_by(Token.name)):
        for identity in makers.keys() & made.keys():
            made[identity].append(name)
    return [
        cast(PersonInfo, person.model_dump() | {"tokens_made": made[PERSON + person.id]}) for person in people
    ]
