"""The tokens and the people, what each may do, and how many secrets each token's name has had revoked."""

from collections import Counter

from sqlmodel import Session, select

from clusterbook.store.audit_log.replay import Entry, State
from clusterbook.store.callers import people, tokens
from clusterbook.store.tables.access import Person, RevokedSecret, Token

_REVOKED = "revoked secret of the token"


def follow(state: State, entry: Entry) -> None:
    name, action = entry["record"], entry["action"]
    match action:
        case "token_create":
            state["token", name] = (entry["actor"], entry["detail"])
        case "token_revoke":
            state.pop(("token", name), None)
        case "person_update" | "person_shut_out" | "person_let_in":
            state["person", entry["detail"]["id"]] = entry["detail"]
    if action in ("token_revoke", "token_replace"):
        state[_REVOKED, name] = state.get((_REVOKED, name), 0) + 1


def stored(session: Session) -> State:
    state: State = {}
    for token in session.exec(select(Token)):
        state["token", token.name] = (token.created_by, tokens.grant(token))
    for person in session.exec(select(Person)):
        state["person", person.id] = people.logged(person)
    for name, count in Counter(session.exec(select(RevokedSecret.token_name))).items():
        state[_REVOKED, name] = count
    return state
