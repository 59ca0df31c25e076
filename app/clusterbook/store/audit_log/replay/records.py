"""Each record's newest version, whether it is archived, and its labels."""

from sqlmodel import Session, select

from clusterbook.api_types.common import noun_of
from clusterbook.store.audit_log.replay import Entry, State
from clusterbook.store.tables.records import Label, Record


def follow(state: State, entry: Entry) -> None:
    kind, name = entry["kind"], entry["record"]
    match entry["action"]:
        case "save" | "rollback" | "restore" | "archive" as action:
            state[_record(kind, name)] = (entry["version"], action == "archive")
        case "label":
            state[_label(kind, name, entry["detail"]["label"])] = entry["version"]
        case "unlabel":
            state.pop(_label(kind, name, entry["detail"]["label"]), None)


def stored(session: Session) -> State:
    state: State = {}
    for record in session.exec(select(Record)):
        state[_record(record.kind, record.name)] = (record.newest, record.archived)
    for label in session.exec(select(Label)):
        state[_label(label.kind, label.name, label.label)] = label.version
    return state


def _record(kind: str, name: str) -> tuple[str, str]:
    return f"{noun_of(kind)} record", name


def _label(kind: str, name: str, label: str) -> tuple[str, str]:
    return f"{noun_of(kind)} label", f"{name}/{label}"
