"""Finds and opens versions, inside a transaction whose caller has been checked."""

import hashlib
import re
import zlib
from contextlib import suppress
from typing import Any, cast

from sqlmodel import Session, select

from clusterbook.api_types.common import LATEST, Kind, Strategy
from clusterbook.api_types.records import Change, VersionInfo
from clusterbook.definition.diff import Settings, Values, diff, diff_messages, flatten
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.errors import ClusterbookError, NotFound
from clusterbook.store.names import Key, ref_number
from clusterbook.store.tables.records import Content, Label, Record, Version
from clusterbook.text import listing
from clusterbook.wire.schema import Message, parse


def find_record(session: Session, key: Key, archived_too: bool = False) -> Record:
    record = session.get(Record, (key.kind, key.name))
    if record is None:
        raise NotFound(f"There is no {key}.")
    if record.archived and not archived_too:
        raise NotFound(f"The {key} is archived. Restore it, or save a new version.")
    return record


def find(session: Session, key: Key, ref: str = LATEST, archived_too: bool = False) -> Version:
    number = ref_number(ref)
    record = find_record(session, key, archived_too)
    if ref == LATEST:
        number = record.newest
    elif number is None:
        number = _labelled(session, key, ref)
    if not 1 <= number <= record.newest:
        raise NotFound(f"The {key} has no version {number}. Its versions are 1 to {record.newest}.")
    return numbered(session, key, number)


def _labelled(session: Session, key: Key, label: str) -> int:
    if row := session.get(Label, (key.kind, key.name, label)):
        return row.version
    if re.fullmatch("v[0-9]+", label):  # As the pages write a version. A label of that name comes first.
        return int(label[1:])
    raise NotFound(f'The {key} has no label "{label}". Its labels: {listing(labels_of(session, key))}.')


def numbered(session: Session, key: Key, number: int) -> Version:
    return session.get_one(Version, (key.kind, key.name, number))


def belongs(table: Any, key: Key | type[Record]) -> Any:
    return (table.kind == key.kind) & (table.name == key.name)


def is_newest(table: Any) -> Any:
    """Joins a table of versions to that of records."""
    return belongs(table, Record) & (table.number == Record.newest)


def labels_of(session: Session, key: Key) -> dict[str, int]:
    query = select(Label.label, Label.version).where(belongs(Label, key)).order_by(Label.label)
    return dict(session.exec(query).all())


def body_of(session: Session, version: Version) -> bytes:
    return unpack(version, session.get(Content, (version.kind, version.name, version.number)))


def unpack(version: Version, content: Content | None) -> bytes:
    """The canonical bytes, checked against their digest: damage must not reach a machine."""
    with suppress(zlib.error):
        if content and hashlib.sha256(body := zlib.decompress(content.body)).hexdigest() == version.sha256:
            return body
    raise ClusterbookError(
        f'Version {version.number} of "{version.name}" is damaged in the database. '
        "Run `clusterbook audit verify`."
    )


def decode(version: Version, body: bytes) -> Message:
    return parse(MESSAGE_OF[cast(Kind, version.kind)], body)


def message_of(session: Session, version: Version) -> Message:
    return decode(version, body_of(session, version))


def values_of(version: Version, message: Message) -> Values:
    return flatten(message, **_settings(version))


def changes(old: tuple[Version, Message] | None, new: Version, message: Message) -> list[Change]:
    """With no old version, every value is added."""
    if old is None:
        return diff({}, values_of(new, message))
    old_version, old_message = old
    return diff_messages(old_message, _settings(old_version), message, _settings(new))


def _settings(version: Version) -> Settings:
    return {"strategy": version.strategy, "profile": version.profile}


def info(version: Version) -> VersionInfo:
    return {
        "name": version.name,
        "version": version.number,
        "sha256": version.sha256,
        "author": version.author,
        "message": version.message,
        "created_at": version.created_at,
        "strategy": cast(Strategy | None, version.strategy),
        "profile": version.profile,
        "rollback_of": version.rollback_of,
        "task_count": version.task_count,
        "takes_rest": version.takes_rest,
        "summary": version.summary,
        "findings": version.findings,
    }
