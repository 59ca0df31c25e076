"""Reads and lists records."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from clusterbook.api_types.common import LATEST, Kind, Page
from clusterbook.api_types.records import ProfileUser, RecordItem
from clusterbook.definition.manifests import write_manifest
from clusterbook.definition.names import NAME
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import versions
from clusterbook.store.names import Key, check_text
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
    """Opens versions of an archived record too, since its history stays readable."""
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


def manifest(database: Database, caller: Caller, key: Key, ref: str = LATEST) -> tuple[Version, bytes]:
    """The version, and a manifest that describes it. Archived versions are read by number."""
    caller.require("reader", key)
    with database.read() as session:
        version = versions.find(session, key, ref, archived_too=ref.isdigit())
        message = versions.message_of(session, version)
        labels = [label for label, at in versions.labels_of(session, key).items() if at == version.number]
        profile = _profile_in_manifest(session, version)
    return version, write_manifest(
        message, key.name, strategy=version.strategy, profile=profile, labels=labels
    )


def _profile_in_manifest(session: Session, version: Version) -> str | None:
    """The bare name follows the profile, so it describes this version only if the profile has not moved."""
    if version.profile_name is None:
        return None
    record = session.get_one(Record, ("profiles", version.profile_name))
    is_current = record.newest == version.profile_version and not record.archived
    return version.profile_name if is_current else version.profile


def _newest_versions(caller: Caller, kind: Kind, window: Window, archived: bool = False) -> Any:
    query = select(Version).join(Record, versions.is_newest(Version))
    query = query.where(Record.kind == kind, Record.archived == archived)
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
