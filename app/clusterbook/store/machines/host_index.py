"""Keeps the index of hosts, which covers each cluster's newest and labelled versions and no others.

A row for each task would take longer to write than the rest of a large save. So hosts are hashed into a few
buckets, and a version has one row for each bucket that it uses. A search reads one bucket.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sqlmodel import Session, col, delete, insert, select

from clusterbook.definition import hosts
from clusterbook.store.definitions import versions
from clusterbook.store.names import Key
from clusterbook.store.tables.hosts import HostBucket
from clusterbook.store.tables.records import Label, Record, Version
from clusterbook.wire.schema import Message

# Stored rows depend on this number and on `bucket_of`. Changing either needs a migration.
_BUCKETS = 128

Rows = list[dict[str, Any]]


def bucket_of(host: str) -> int:
    """By the short name, so that a search for gpu17 also comes across gpu17.example.com.

    Its last character is left out, so that gpu10 to gpu19, which a cluster often has together, take one row.
    """
    return zlib.crc32(hosts.short_name(host)[:-1].encode()) % _BUCKETS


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


def add(session: Session, rows: Rows) -> None:
    if rows:
        session.connection().execute(insert(HostBucket), rows)


def drop_unused(session: Session, keys: Iterable[Key]) -> None:
    """For one batch of records, drops the rows of versions that are neither newest nor labelled."""
    names = [key.name for key in keys if key.kind == "clusters"]
    if not names:
        return
    newest = select(Record.newest).where(Record.kind == "clusters", Record.name == HostBucket.name)
    labelled = select(Label.version).where(Label.kind == "clusters", Label.name == HostBucket.name)
    unused = delete(HostBucket).where(
        col(HostBucket.name).in_(names),
        col(HostBucket.version) != newest.scalar_subquery(),
        col(HostBucket.version).not_in(labelled),
    )
    session.flush()  # The statement must see the labels as they are now.
    session.connection().execute(unused)


def refresh(session: Session, key: Key) -> None:
    """Call it after a label is moved or removed, in the same transaction."""
    if key.kind != "clusters":
        return
    drop_unused(session, [key])
    indexed = session.exec(select(HostBucket.version).where(HostBucket.name == key.name).distinct()).all()
    for number in set(versions.labels_of(session, key).values()).difference(indexed):
        version = versions.numbered(session, key, number)
        add(session, rows_of(version, versions.message_of(session, version)))
