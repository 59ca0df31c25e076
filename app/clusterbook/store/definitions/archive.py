"""Puts records into the archive, and brings them back."""

from sqlmodel import Session

from clusterbook.errors import Forbidden
from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels, protections, versions
from clusterbook.store.definitions.seen import SeenStamps, require_newest
from clusterbook.store.names import Key


def set_archived(
    database: Database, caller: Caller, key: Key, archived: bool, *, seen_stamps: SeenStamps = None
) -> bool:
    """Archives a record, or restores it with its labels. False if it was so already."""
    caller.require("editor", key)
    with database.write() as session:
        record = versions.find_record(session, key, archived_too=True)
        require_newest(key, versions.numbered(session, key, record.newest), seen_stamps)
        if record.archived == archived:
            return False
        record.archived = archived
        if archived:
            _require_admin_if_protected(session, caller, key, "so only an admin can archive it.")
            outdated = labels.outdate_requests(
                session, caller, key, f"{caller.name} archived the {key.noun}."
            )
            audit.append(session, caller, "archive", key.kind, key.name, record.newest, outdated)
        else:
            audit.append(session, caller, "restore", key.kind, key.name, record.newest)
    return True


def _require_admin_if_protected(session: Session, caller: Caller, key: Key, consequence: str) -> None:
    held = protections.labels_of(session, key).intersection(versions.labels_of(session, key))
    if held and not caller.may("admin"):
        raise Forbidden(f'The {key} has the protected label "{min(held)}", {consequence}')


def reopen(session: Session, caller: Caller, key: Key) -> None:
    """Takes a record out of the archive for a new version, without its labels.

    Whoever uses the name again may mean another cluster, whose `prod` must not boot the old machines.
    """
    record = versions.find_record(session, key, archived_too=True)
    consequence = "which a save over the archived name would remove. Restore it first, or ask an admin."
    _require_admin_if_protected(session, caller, key, consequence)
    for label in versions.labels_of(session, key):
        labels.take_off(session, caller, key, label)
    record.archived = False
    audit.append(session, caller, "restore", key.kind, key.name, record.newest, {"by": "a new version"})
