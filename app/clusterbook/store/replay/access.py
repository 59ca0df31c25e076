"""The tokens, and what each may do."""

from sqlmodel import Session, select

from clusterbook.store import tokens
from clusterbook.store.replay import Entry, State
from clusterbook.store.tables.access import Token


def follow(state: State, entry: Entry) -> None:
    match entry["action"]:
        case "token_create":
            state["token", entry["record"]] = entry["detail"]
        case "token_revoke":
            state.pop(("token", entry["record"]), None)


def stored(session: Session) -> State:
    return {("token", row.name): tokens.grant(row) for row in session.exec(select(Token))}
