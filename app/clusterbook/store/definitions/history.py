"""What changed, when, and by whom: the versions of a record, their differences, and blame."""

import json
import zlib
from contextlib import closing

from sqlmodel import Session, col, func, select

from clusterbook.api_types.common import LATEST, Page
from clusterbook.api_types.records import Blame, BlameItem, Diff, HistoryItem
from clusterbook.definition.diff import summarise
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import versions
from clusterbook.store.names import Key, ref_number
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.records import Content, Version


def timeline(database: Database, caller: Caller, key: Key, window: Window = FIRST_PAGE) -> Page[HistoryItem]:
    caller.require("reader", key)
    query = select(Version).where(versions.belongs(Version, key)).order_by(col(Version.number).desc())
    if before := window.after("[0-9]{1,9}"):
        query = query.where(Version.number < int(before))
    with database.read() as session:
        versions.find_record(session, key, archived_too=True)
        labels = versions.labels_of(session, key)
        rows: list[Version]
        rows, cursor = window.rows(session, query, lambda version: version.number)
    items = [
        HistoryItem(**versions.info(row), labels=[label for label, at in labels.items() if at == row.number])
        for row in rows
    ]
    return {"items": items, "next": cursor}


def compare(database: Database, caller: Caller, key: Key, base: str | None = None, ref: str = LATEST) -> Diff:
    """With no base, against the version before. Version 0 stands for nothing at all."""
    caller.require("reader", key)
    with database.read() as session:
        new = versions.find(session, key, ref, archived_too=True)
        base = str(new.number - 1) if base is None else base
        old = None if ref_number(base) == 0 else versions.find(session, key, base, archived_too=True)
        before = (old, versions.message_of(session, old)) if old else None
        changes = versions.changes(before, new, versions.message_of(session, new))
        old_number = old.number if old else 0
        saved_by = authors(session, key, old_number, new.number)
    return {
        "base": old_number,
        "version": new.number,
        "authors": saved_by,
        "changes": changes,
        "summary": summarise(changes),
    }


def authors_between(database: Database, caller: Caller, key: Key, one: int, other: int) -> list[str]:
    """Who saved the versions after the lower number, up to the higher. The earliest is first."""
    caller.require("reader", key)
    with database.read() as session:
        return authors(session, key, one, other)


def authors(session: Session, key: Key, one: int, other: int) -> list[str]:
    low, high = sorted((one, other))
    between = select(Version.author).where(
        versions.belongs(Version, key), Version.number > low, Version.number <= high
    )
    return list(session.exec(between.group_by(Version.author).order_by(func.min(Version.number))))


def labels_left_behind(database: Database, caller: Caller, key: Key) -> dict[str, int]:
    """If the newest version is a rollback: the labels that name a version which it went back past."""
    caller.require("reader", key)
    with database.read() as session:
        newest = versions.find(session, key, archived_too=True)
        if newest.rollback_of is None:
            return {}
        return {
            label: number
            for label, number in versions.labels_of(session, key).items()
            if number > newest.rollback_of
            and not newest.holds_the_same(versions.numbered(session, key, number))
        }


def blame(database: Database, caller: Caller, key: Key, ref: str = LATEST) -> Blame:
    """Who last set each value. Each version lists the paths that it set, so no older one is opened."""
    caller.require("reader", key)
    with database.read() as session:
        version = versions.find(session, key, ref, archived_too=True)
        values = versions.values_of(version, versions.message_of(session, version))
        query = (
            select(Version.number, Version.author, Version.created_at, Content.changed_paths)
            .where(versions.belongs(Version, key), versions.belongs(Content, key))
            .where(Content.number == Version.number, Version.number <= version.number)
            .order_by(col(Version.number).desc())
        )
        unexplained = set(values)
        origins: dict[str, tuple[int, str, str]] = {}
        with closing(session.exec(query.execution_options(yield_per=500))) as rows:
            for number, author, created_at, packed in rows:
                found = unexplained.intersection(json.loads(zlib.decompress(packed)))
                origins |= dict.fromkeys(found, (number, author, created_at))
                unexplained -= found
                if not unexplained:
                    break
    items = []
    for path, value in values.items():
        number, author, created_at = origins[path]
        items.append(BlameItem(path=path, value=value, version=number, author=author, created_at=created_at))
    return {"version": version.number, "items": items}
