"""Reads and lists records."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select

from clusterbook.api_types.common import Kind, Page
from clusterbook.api_types.records import ProfileUser, RecordItem
from clusterbook.store import versions
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import LATEST, NAME, Key, check_text
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.records import Label, Record, Version
from clusterbook.wire.schema import Message


@dataclass(frozen=True)
class Opened:
    """A version with its content, and the state of its record."""

    version: Version
    body: bytes
    message: Message
    newest: int
    newest_stamp: str
    archived: bool
    labels: dict[str, int]


def open_version(database: Database, caller: Caller, key: Key, ref: str = LATEST) -> Opened:
    """Also of an archived record, whose history stays."""
    caller.require("reader", key)
    with database.read() as session:
        record = versions.find_record(session, key, archived_too=True)
        version = versions.find(session, key, ref, archived_too=True)
        stored = versions.body_of(session, version)
        return Opened(
            version,
            stored,
            versions.decode(version, stored),
            newest=record.newest,
            newest_stamp=versions.numbered(session, key, record.newest).stamp,
            archived=record.archived,
            labels=versions.labels_of(session, key),
        )


def body(database: Database, caller: Caller, key: Key, version: Version) -> bytes:
    caller.require("reader", key)
    with database.read() as session:
        return versions.body_of(session, version)


def _newest_versions(caller: Caller, kind: Kind, window: Window, archived: bool = False) -> Any:
    is_newest = (
        (Version.kind == Record.kind) & (Version.name == Record.name) & (Version.number == Record.newest)
    )
    query = select(Version).join(Record, is_newest).where(Record.kind == kind, Record.archived == archived)  # type: ignore[arg-type]
    if kind == "clusters":
        query = query.where(caller.in_scope(Record.name))
    if after := window.after(NAME):
        query = query.where(Record.name > after)
    return query.order_by(Record.name)


def listing(
    database: Database,
    caller: Caller,
    kind: Kind,
    window: Window = FIRST_PAGE,
    search: str = "",
    archived: bool = False,
) -> Page[RecordItem]:
    caller.require("reader")
    check_text("search", search)
    query = _newest_versions(caller, kind, window, archived)
    if search:
        query = query.where(col(Record.name).contains(search.strip().lower(), autoescape=True))
    with database.read() as session:
        rows: list[Version]
        rows, cursor = window.rows(session, query, lambda version: version.name)
        labels: dict[str, dict[str, int]] = defaultdict(dict)
        on_page = select(Label).where(Label.kind == kind, col(Label.name).in_([row.name for row in rows]))
        for label in session.exec(on_page.order_by(Label.label)):
            labels[label.name][label.label] = label.version
    items = [RecordItem(**versions.info(row), labels=labels[row.name], archived=archived) for row in rows]
    return {"items": items, "next": cursor}


def profile_users(
    database: Database, caller: Caller, key: Key, window: Window = FIRST_PAGE
) -> Page[ProfileUser]:
    caller.require("reader", key)
    query = _newest_versions(caller, "clusters", window).where(Version.profile_name == key.name)
    with database.read() as session:
        newest = versions.find_record(session, key, archived_too=True).newest
        rows: list[Version]
        rows, cursor = window.rows(session, query, lambda version: version.name)
    items = [
        ProfileUser(name=row.name, version=row.number, profile_version=used, behind=used < newest)
        for row in rows
        if (used := row.profile_version)
    ]
    return {"items": items, "next": cursor}
