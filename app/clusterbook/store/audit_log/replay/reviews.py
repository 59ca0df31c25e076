"""The protected labels, and each request with its outcome."""

from sqlmodel import Session, select

from clusterbook.store.audit_log.replay import Entry, State
from clusterbook.store.definitions import protections, reviews
from clusterbook.store.tables.reviews import LabelRequest, Protection

_STATE_AFTER = dict(reviews.OUTCOMES.values())


def follow(state: State, entry: Entry) -> None:
    action, detail = entry["action"], entry["detail"]
    if action == "protect":
        state["protection", entry["record"]] = detail
    elif action == "unprotect":
        state.pop(("protection", entry["record"]), None)
    elif action == "request_open":
        asked = (entry["kind"], entry["record"], entry["version"], entry["actor"], detail)
        state["request", str(detail["request"])] = {"asked": asked, "state": "open", "closed_by": None}
    elif action in _STATE_AFTER:
        state["request", str(detail["request"])].update(state=_STATE_AFTER[action], closed_by=entry["actor"])
    elif action in ("label", "unlabel", "archive"):
        for request_id in detail.get("outdates", ()):
            state["request", str(request_id)].update(state="outdated", closed_by=entry["actor"])


def stored(session: Session) -> State:
    state: State = {
        ("protection", row.id): protections.terms(row) for row in session.exec(select(Protection))
    }
    for row in session.exec(select(LabelRequest)):
        asked = (row.kind, row.name, row.version, row.asked_by, reviews.terms(row))
        state["request", str(row.id)] = {"asked": asked, "state": row.state, "closed_by": row.closed_by}
    return state
