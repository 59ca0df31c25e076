"""Launches: which version a fetch gets, and the pin that keeps one run on one version."""

from contextlib import suppress
from dataclasses import dataclass

from sqlmodel import Session, col, delete

from clusterbook.errors import Conflict, NotFound
from clusterbook.findings import bad_parameter
from clusterbook.store import audit, versions
from clusterbook.store.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.names import Key, check_launch_id, ref_number
from clusterbook.store.tables.launches import BoardPart, Launch
from clusterbook.store.tables.records import Version

# A cluster's name, a launch id, and when it was pinned: an id deleted and used again is a new launch.
Pin = tuple[str, str, str]


@dataclass(frozen=True)
class Target:
    version: Version
    pin: Pin | None = None
    ref_version: int | None = None  # What the ref names now, where the pin holds the launch to another.


def resolve(
    database: Database, caller: Caller, key: Key, ref: str, launch: str | None, to_boot: bool
) -> Target:
    """The launch's version if it is pinned, else the ref's. Archived versions are read by number."""
    caller.require("reader", key)
    with database.read() as session:
        if launch is not None:
            if key.kind != "clusters":
                raise bad_parameter("Only a cluster has launches. Leave the launch out.")
            check_launch_id(launch)
            if row := session.get(Launch, (key.name, launch)):
                return _pinned(session, key, ref, row)
        is_history = not to_boot and launch is None and ref_number(ref) is not None
        return Target(versions.find(session, key, ref, archived_too=is_history))


def pin(database: Database, caller: Caller, key: Key, ref: str, launch: str, number: int) -> Target:
    """Pins the launch to that version, unless another fetch got there first."""
    caller.require("reader", key)
    time = now()
    row = Launch(
        name=key.name, id=launch, version=number, created_at=time, created_by=caller.name, last_fetch_at=time
    )
    with database.write(exclusive=False) as session:
        winner = None
        while winner is None:  # An editor may delete the winner between the two statements.
            database.insert_if_absent(session, row)
            winner = session.get(Launch, (key.name, launch))
        return _pinned(session, key, ref, winner)


def _pinned(session: Session, key: Key, ref: str, launch: Launch) -> Target:
    if ref_number(ref) not in (None, launch.version):
        raise Conflict(
            f'The launch "{launch.id}" is pinned to version {launch.version}, not {ref}. '
            "Use a new launch id, or have an editor delete this launch."
        )
    named = launch.version
    with suppress(NotFound):  # A pinned launch boots even after its label is removed.
        named = versions.find(session, key, ref, archived_too=True).number
    version = versions.numbered(session, key, launch.version)
    return Target(
        version, (key.name, launch.id, launch.created_at), None if named == launch.version else named
    )


def find(session: Session, key: Key, launch: str) -> Launch:
    check_launch_id(launch)
    row = session.get(Launch, (key.name, launch))
    if row is None:
        raise NotFound(f'The {key} has no launch "{launch}".')
    return row


def remove(database: Database, caller: Caller, key: Key, launch: str) -> None:
    caller.require("editor", key)
    with database.write() as session:
        row = find(session, key, launch)
        clear_board(session, row)
        session.delete(row)
        audit.append(session, caller, "launch_delete", key.kind, key.name, row.version, {"launch": launch})


def clear_board(session: Session, launch: Launch) -> None:
    session.exec(
        delete(BoardPart).where(col(BoardPart.name) == launch.name, col(BoardPart.launch) == launch.id)
    )
