"""Checks the audit chain, and that the other tables hold exactly what it says."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, cast
from sqlalchemy import select as select_columns
from sqlmodel import Session, SQLModel, col, func, select

from clusterbook.api_types.common import noun_of
from clusterbook.errors import ClusterbookError
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.replay import Entry, State, access, records, reviews, webhooks
from clusterbook.store.definitions import versions
from clusterbook.store.tables.audit import AuditEntry, Head
from clusterbook.store.tables.records import Content, Version

_REPLAYED = (records, access, reviews, webhooks)
_ADD_A_VERSION = ("save", "rollback")
_BATCH = 200


class Broken(ClusterbookError):
    """Something was altered or removed."""


@dataclass
class Verified:
    entries: int = 0
    versions: int = 0
    head: str = audit.GENESIS


def verify(
    session: Session, earlier_head: str | None = None, advance: Callable[[], object] = lambda: None
) -> Verified:
    """Raises Broken, naming the first thing that is not as it was written."""
    result = Verified()
    logged: State = {}
    has_earlier_head = earlier_head in (None, audit.GENESIS)
    with closing(_entries(session)) as entries:
        for entry in entries:
            result.head = _check_link(entry, result)
            result.entries += 1
            if entry["action"] in _ADD_A_VERSION:
                _check_version(session, entry)
                result.versions += 1
            for subject in _REPLAYED:
                subject.follow(logged, entry)
            has_earlier_head |= result.head == earlier_head
            advance()

    head = session.get(Head, 1)
    if head is None or (head.sequence, head.hash) != (result.entries, result.head):
        raise Broken(f"Audit entry {result.entries + 1} was removed, or the end of the log was rewritten.")
    if not has_earlier_head:
        raise Broken(
            f"No entry has the hash {earlier_head}: the log was rewritten or shortened since that head."
        )
    _check_state(session, logged, result.versions)
    return result


def _entries(session: Session) -> Generator[Entry]:
    """In order. Each detail is still text, so that one that is no longer JSON is reported with its entry."""
    table = SQLModel.metadata.tables[str(AuditEntry.__tablename__)]
    columns = [
        cast(column, Text).label("detail") if column.name == "detail" else column for column in table.c
    ]
    query = select_columns(*columns).order_by(table.c.sequence).execution_options(yield_per=_BATCH)
    with session.connection().execute(query) as rows:
        for batch in rows.partitions(_BATCH):
            # For as long as these are held, the session finds each version without another query.
            _held = _versions_added(session, batch[0].sequence, batch[-1].sequence)
            yield from (row._asdict() for row in batch)


def _versions_added(session: Session, first: int, last: int) -> Sequence[tuple[Version, Content]]:
    def is_of_the_entry(table: Any) -> Any:
        is_of_the_record = (table.kind == AuditEntry.kind) & (table.name == AuditEntry.record)
        return is_of_the_record & (table.number == AuditEntry.version)

    query = select(Version, Content).where(
        col(AuditEntry.sequence).between(first, last),
        audit.action_without_index().in_(_ADD_A_VERSION),
        is_of_the_entry(Version),
        is_of_the_entry(Content),
    )
    try:
        return session.exec(query).all()
    except ValueError:  # One cannot be read. `_check_version` will say which.
        return []


def _check_link(entry: Entry, so_far: Verified) -> str:
    expected = so_far.entries + 1
    if entry["sequence"] != expected:
        raise Broken(f"Audit entry {expected} was removed.")
    stored_hash: str = entry.pop("hash")
    try:
        entry["detail"] = json.loads(entry["detail"])
        is_intact = audit.entry_hash(entry) == stored_hash
    except (ValueError, TypeError):
        is_intact = False
    if not is_intact:
        raise Broken(f"Audit entry {expected} ({entry['action']} of {entry['record']}) was altered.")
    if entry["previous_hash"] != so_far.head:
        raise Broken(
            f"Audit entry {expected - 1} or {expected} was rewritten: the chain breaks between them."
        )
    return stored_hash


def _check_version(session: Session, entry: Entry) -> None:
    record = f'{noun_of(entry["kind"])} "{entry["record"]}"'
    what = f"Version {entry['version']} of {record} (audit entry {entry['sequence']})"
    try:
        version = session.get(Version, (entry["kind"], entry["record"], entry["version"]))
    except ValueError:
        raise Broken(f"{what} was altered: it can no longer be read.") from None
    if version is None:
        raise Broken(f"{what} was removed.")
    logged = entry["detail"] | {"author": entry["actor"]}
    stored = audit.version_detail(version) | {"author": version.author, "rollback_of": version.rollback_of}
    for name, value in stored.items():
        if logged.get(name) != value:
            raise Broken(f"{what} was altered: its {name} is not the one in the log.")
    try:
        versions.body_of(session, version)
    except (ClusterbookError, TypeError):
        raise Broken(f"{what} was altered: its bytes do not match their digest.") from None


def _check_state(session: Session, logged: State, logged_versions: int) -> None:
    stored: State = {}
    for subject in _REPLAYED:
        stored |= subject.stored(session)
    for noun, name in sorted(stored | logged):
        if stored.get((noun, name)) != logged.get((noun, name)):
            raise Broken(f'The {noun} "{name}" was added, altered or removed outside the log.')
    if extra := session.exec(select(func.count()).select_from(Version)).one() - logged_versions:
        raise Broken(f"{extra} of the stored versions were added outside the log.")
