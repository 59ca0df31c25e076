"""Keeps the index of hosts, which covers each cluster's newest and labelled versions and no others.

A row for each task would take longer to write than the rest of a large save. So hosts are hashed into a few
buckets, and a version has one row for each bucket that it uses. A search reads one bucket.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, insert, select

from clusterbook.definition import hosts
from clusterbook.store import versions
from clusterbook.store.names import Key
from clusterbook.store.tables.hosts import HostBucket
from clusterbook.store.tables.records import Label, Version
from clusterbook.wire.schema import Message

# Stored rows depend on this number and on `bucket_of`. Changing either needs a migration.
_BUCKETS = 128

_LABELLED = select(Label.version).where(Label.kind == "clusters", Label.name == bindparam("cluster"))
_DROP_UNUSED = delete(HostBucket).where(
    col(HostBucket.name) == bindparam("cluster"),
    col(HostBucket.version) != bindparam("newest"),
    col(HostBucket.version).not_in(_LABELLED),
)

Rows = list[dict[str, Any]]


def bucket_of(host: str) -> int:
    """By its short name, so that a search for gpu17 also comes across gpu17.example.com."""
    return zlib.crc32(hosts.short_name(host).encode()) % _BUCKETS


def pack(name: str, number: int, server_def: Message) -> Rows:
    lines: dict[int, list[str]] = defaultdict(list)
    for host, task, address in hosts.uses(server_def):
        lines[bucket_of(host)].append(f"\n{host}\t{task}\t{address}")
    return [
        {"bucket": bucket, "name": name, "version": number, "uses": "".join(in_bucket)}
        for bucket, in_bucket in lines.items()
    ]


def unpack(uses: str) -> Iterator[list[str]]:
    """The host, the task and the address of each line of a row."""
    return (line.split("\t") for line in uses.split("\n")[1:])


def rows_of(version: Version, message: Message) -> Rows:
    return pack(version.name, version.number, message) if version.kind == "clusters" else []


def add_newest(session: Session, added: list[Version], rows: Rows) -> None:
    """Stores the rows of versions that have just become the newest."""
    _drop_unused(
        session, {each.name: each.number for each in added if each.kind == "clusters" and each.number > 1}
    )
    _insert(session, rows)


def refresh(session: Session, key: Key) -> None:
    """Call it after a label is moved or removed, in the same transaction."""
    if key.kind != "clusters":
        return
    newest = versions.find_record(session, key, archived_too=True).newest
    if newest == 1:
        return
    _drop_unused(session, {key.name: newest})
    if older := set(versions.labels_of(session, key).values()) - {newest}:
        indexed = session.exec(select(HostBucket.version).where(HostBucket.name == key.name).distinct())
        for number in older.difference(indexed):
            version = versions.numbered(session, key, number)
            _insert(session, rows_of(version, versions.message_of(session, version)))


def _drop_unused(session: Session, newest: dict[str, int]) -> None:
    if newest:
        session.flush()  # The statement must see the labels as they are now.
        clusters = [{"cluster": name, "newest": number} for name, number in newest.items()]
        session.connection().execute(_DROP_UNUSED, clusters)


def _insert(session: Session, rows: Rows) -> None:
    if rows:
        session.connection().execute(insert(HostBucket), rows)
