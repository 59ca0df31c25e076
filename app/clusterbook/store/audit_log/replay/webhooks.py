"""The webhooks, and which events each is sent. Their URLs are secret, so the log cannot vouch for those."""

from sqlmodel import Session, select

from clusterbook.store import webhooks
from clusterbook.store.audit_log.replay import Entry, State
from clusterbook.store.tables.webhooks import Webhook


def follow(state: State, entry: Entry) -> None:
    match entry["action"]:
        case "webhook_create":
            state["webhook", entry["record"]] = entry["detail"]
        case "webhook_delete":
            state.pop(("webhook", entry["record"]), None)


def stored(session: Session) -> State:
    return {("webhook", str(row.id)): webhooks.terms(row) for row in session.exec(select(Webhook))}
