"""Launches: which version a fetch gets, and the pin that keeps one run on one version."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlmodel import Session, col, delete, select

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.launches import NOT_BEGUN
from clusterbook.errors import Conflict, NotFound
from clusterbook.findings import bad_parameter
from clusterbook.store.audit_log import audit
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.definitions import versions
from clusterbook.store.launching.roll_call import failures
from clusterbook.store.names import Key, check_launch_id, ref_number
from clusterbook.store.tables.audit import AuditEntry
from clusterbook.store.tables.launches import BoardPart, DeletedLaunch, Launch
from clusterbook.store.tables.records import Version
from clusterbook.store.tables.roll_calls import Attempt, members
from clusterbook.wire.topology import RANK_ORDER, RANK_ORDER_OF_0_1, RankOrder


class NotBegun(NotFound):
    """No task has arrived with the launch's id, though one still may."""


class Deleted(NotFound):
    """The launch is gone for good."""


class Pin(NamedTuple):
    name: str
    launch: str
    is_from_0_1: bool = False


@dataclass(frozen=True)
class Target:
    version: Version
    pin: Pin | None = None
    ref_version: int | None = None  # What the ref names now, where the pin holds the launch to another.
    owner: str | None = None  # The identity of the token that began the launch,
    owner_name: str = ""  # and its name.

    @property
    def rank_order(self) -> RankOrder:
        return RANK_ORDER_OF_0_1 if self.pin and self.pin.is_from_0_1 else RANK_ORDER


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
                return target_of(session, key, ref, row)
            _refuse_if_deleted(session, key, launch)
        is_history = not to_boot and launch is None and ref_number(ref) is not None
        return Target(versions.find(session, key, ref, archived_too=is_history))


def pinned(database: Database, caller: Caller, key: Key, launch: str) -> Target:
    """For a launch that must already exist."""
    caller.require("reader", key)
    with database.read() as session:
        return target_of(session, key, LATEST, find(session, key, launch))


def pinned_version(database: Database, caller: Caller, key: Key, launch: str) -> int | None:
    """None if no task has arrived with that id yet."""
    target = resolve(database, caller, key, LATEST, launch, to_boot=True)
    return target.version.number if target.pin else None


def pin(
    database: Database, caller: Caller, key: Key, ref: str, launch: str, number: int, seat_count: int
) -> Target:
    """Pins the launch to that version, unless another task got there first."""
    caller.require("reader", key)
    time = now()
    row = Launch(
        name=key.name,
        id=launch,
        version=number,
        ref=ref,
        seat_count=seat_count,
        created_at=time,
        created_by=caller.name,
        owner=caller.identity,
        last_fetch_at=time,
    )
    with database.write(exclusive=False) as session:
        database.insert_if_absent(session, row)
        winner = session.get(Launch, (key.name, launch))
        # Last, so as to see a deletion that committed while the statements above ran.
        _refuse_if_deleted(session, key, launch)
        assert winner is not None
        return target_of(session, key, ref, winner)


def _refuse_if_deleted(session: Session, key: Key, launch: str) -> None:
    if _was_deleted(session, key, launch):
        raise Conflict(
            f'The launch "{launch}" was deleted. An id is used only once, since tasks may still hold '
            "copies of its version. Use a new launch id."
        )


def target_of(session: Session, key: Key, ref: str, launch: Launch) -> Target:
    named = ref_number(ref)
    if named is None:
        with suppress(NotFound):  # A pinned launch boots even after its own label is removed.
            named = versions.find(session, key, ref, archived_too=True).number
    if named != launch.version and not _may_have_moved(session, ref, launch):
        if ref_number(ref) is not None:
            other = f"not {ref}"
        else:
            other = f'but "{ref}" names ' + (f"version {named}" if named else "no version")
        raise Conflict(
            f'The launch "{launch.id}" is pinned to version {launch.version}, {other}. '
            "Ask for what its first task asked for, or use a new launch id."
        )
    return Target(
        versions.numbered(session, key, launch.version),
        Pin(key.name, launch.id, launch.is_from_0_1),
        None if named == launch.version else named,
        launch.owner,
        launch.created_by,
    )


def _may_have_moved(session: Session, ref: str, launch: Launch) -> bool:
    """Whether the ref is the launch's own, or "latest", which is also what a task with no ref asks for."""
    if ref in (LATEST, launch.ref):
        return True
    if not launch.is_from_0_1:
        return False
    # The ref was not recorded, so any label will do that named this version when the launch was pinned.
    last_move = select(AuditEntry).where(
        AuditEntry.record == launch.name,
        AuditEntry.kind == "clusters",
        audit.action_without_index().in_(("label", "unlabel")),
        col(AuditEntry.detail)["label"].as_string() == ref,
        AuditEntry.time <= launch.created_at,
    )
    move = session.exec(last_move.order_by(col(AuditEntry.sequence).desc()).limit(1)).first()
    return move is not None and move.action == "label" and move.version == launch.version


def find(session: Session, key: Key, launch: str, lock: bool = False) -> Launch:
    """With `lock`, others who write this launch's board or roll call wait until the transaction ends."""
    check_launch_id(launch)
    row = session.get(Launch, (key.name, launch), with_for_update=lock)
    if row is None:
        if _was_deleted(session, key, launch):
            raise Deleted(f'The {key} has no launch "{launch}". It was deleted.')
        versions.find_record(session, key, archived_too=True)
        raise NotBegun(f'The {key} has no launch "{launch}". {NOT_BEGUN}')
    return row


def _was_deleted(session: Session, key: Key, launch: str) -> bool:
    return session.get(DeletedLaunch, (key.name, launch)) is not None


def remove(database: Database, caller: Caller, key: Key, launch: str) -> None:
    caller.require("editor", key)
    with database.write() as session:
        row = find(session, key, launch, lock=True)
        failures.write_due(session, Attempt.name == key.name, Attempt.launch == launch)
        for table in (BoardPart, Attempt, members):
            session.exec(delete(table).where(belongs(table, key.name, launch)))
        session.delete(row)
        session.add(DeletedLaunch(name=key.name, id=launch))
        audit.append(session, caller, "launch_delete", key.kind, key.name, row.version, {"launch": launch})


def belongs(table: Any, name: Any, launch: Any) -> Any:
    """The condition that a row of a model or a table is that launch's."""
    columns = table.c if table is members else table
    return (columns.name == name) & (columns.launch == launch)
