"""Puts records into the archive, and brings them back."""

from clusterbook.store import audit, versions
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import Key


def set_archived(database: Database, caller: Caller, key: Key, archived: bool) -> None:
    caller.require("editor", key)
    with database.write() as session:
        record = versions.find_record(session, key, archived_too=True)
        if record.archived != archived:
            record.archived = archived
            audit.append(
                session, caller, "archive" if archived else "restore", key.kind, key.name, record.newest
            )
