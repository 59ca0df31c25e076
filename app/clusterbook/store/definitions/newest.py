"""What a save builds on: a record's newest version, and its labels."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from sqlmodel import Session, select

from clusterbook.api_types.common import Kind
from clusterbook.store.definitions import versions
from clusterbook.store.definitions.batches import belongs_to_any
from clusterbook.store.names import Key
from clusterbook.store.tables.records import Content, Label, Record, Version
from clusterbook.wire.schema import Message


@dataclass(frozen=True)
class Newest:
    version: Version
    message: Message
    archived: bool
    labels: dict[str, int]  # All of the record's, whichever versions they name.


def newest_of(session: Session, key: Key) -> Newest | None:
    return newest_of_each(session, [key]).get(key)


def newest_of_each(session: Session, keys: Collection[Key]) -> dict[Key, Newest]:
    """For one batch of records. Those that do not exist are left out."""
    query = (
        select(Version, Content, Record.archived)
        .join(Record, versions.is_newest(Version))
        .outerjoin(Content, versions.is_newest(Content))
        .where(belongs_to_any(Record, keys))
    )
    found = {}
    for version, content, archived in session.exec(query):
        message = versions.decode(version, versions.unpack(version, content))
        found[Key(cast(Kind, version.kind), version.name)] = Newest(version, message, archived, {})
    for row in session.exec(select(Label).where(belongs_to_any(Label, found)).order_by(Label.label)):
        found[Key(cast(Kind, row.kind), row.name)].labels[row.label] = row.version
    return found
