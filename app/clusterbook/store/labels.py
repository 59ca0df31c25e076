"""Moves and removes labels."""

from clusterbook.errors import NotFound
from clusterbook.store import audit, versions
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import Key, check_label
from clusterbook.store.tables.records import Label


def set_label(database: Database, caller: Caller, key: Key, label: str, ref: str) -> int:
    caller.require("editor", key)
    check_label(label)
    with database.write() as session:
        number = versions.find(session, key, ref).number
        before = versions.labels_of(session, key).get(label)
        if before != number:
            session.merge(Label(kind=key.kind, name=key.name, label=label, version=number))
            audit.append(
                session, caller, "label", key.kind, key.name, number, {"label": label, "before": before}
            )
    return number


def remove_label(database: Database, caller: Caller, key: Key, label: str) -> None:
    caller.require("editor", key)
    check_label(label)
    with database.write() as session:
        versions.find_record(session, key)
        row = session.get(Label, (key.kind, key.name, label))
        if row is None:
            raise NotFound(f'The {key} has no label "{label}".')
        session.delete(row)
        audit.append(session, caller, "unlabel", key.kind, key.name, row.version, {"label": label})
