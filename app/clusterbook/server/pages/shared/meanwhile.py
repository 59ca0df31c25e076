"""What a form's user saw of a record, and what has happened to the record since."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.records import HistoryItem
from clusterbook.errors import ClusterbookError, Stale
from clusterbook.findings import bad_parameter
from clusterbook.server.pages.shared.posts import Fields
from clusterbook.server.pages.shared.rows import Rows, page_of
from clusterbook.store.audit_log import audit_search
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import history, records
from clusterbook.store.names import Key
from clusterbook.store.paging import Window

_MOST_VERSIONS_LISTED = 10


@dataclass(frozen=True)
class Seen:
    """The newest version that a page showed, and whether the record was archived."""

    stamp: str
    archived: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch("[1-9][0-9]{0,8}-[0-9a-f]+", self.stamp):
            raise bad_parameter("The form does not say which version it showed. Load its page again.")

    @property
    def number(self) -> int:
        return int(self.stamp.partition("-")[0])


def seen_fields(opened: records.Opened) -> Fields:
    """The hidden fields that `seen_in` reads back."""
    return {"base": opened.newest_stamp} | ({"archived": "true"} if opened.archived else {})


def seen_in(fields: Fields) -> Seen | None:
    """None if the post does not say what it saw, as when a script sends it."""
    return Seen(fields["base"], "archived" in fields) if "base" in fields else None


def versions_seen(fields: Fields, name: str) -> dict[str, int]:
    """Reads a field such as "prod=3&test=4": the version that a page showed for each label or cluster."""
    pairs = parse_qsl(fields.get(name, ""))
    return {named: int(number) for named, number in pairs if re.fullmatch("[0-9]{1,9}", number)}


@dataclass(frozen=True)
class Saves:
    """The versions after one number, up to another. Only the last few are listed, but every author is."""

    listed: list[HistoryItem]
    count: int
    authors: list[str]


def saves_between(database: Database, caller: Caller, key: Key, after: int, up_to: int) -> Saves:
    window = Window(limit=_MOST_VERSIONS_LISTED, cursor=str(up_to + 1))
    newest_first = history.timeline(database, caller, key, window)["items"]
    listed = [item for item in reversed(newest_first) if item["version"] > after]
    return Saves(listed, up_to - after, history.authors_between(database, caller, key, after, up_to))


@dataclass(frozen=True)
class Meanwhile:
    key: Key
    seen: int
    newest: int
    saves: Saves
    changes: Rows
    archiving: AuditItem | None  # The entry that archived or restored it, if that is news.


def since(database: Database, caller: Caller, key: Key, seen: int, seen_archived: bool = False) -> Meanwhile:
    opened = records.open_version(database, caller, key)
    # A database that was restored from a backup may have fewer versions than the page saw.
    number = min(seen, opened.newest)
    archiving = None
    if opened.archived != seen_archived:
        action = "archive" if opened.archived else "restore"
        wanted = audit_search.Filter(record=key.name, kind=key.kind, action=action)
        archiving = next(iter(audit_search.entries(database, caller, wanted, Window(limit=1))["items"]), None)
    compared = history.compare(database, caller, key, str(number), str(opened.newest))
    saves = saves_between(database, caller, key, number, opened.newest)
    return Meanwhile(key, number, opened.newest, saves, page_of(compared["changes"]), archiving)


def behind(
    error: ClusterbookError | None, database: Database, caller: Caller, key: Key, seen: Seen | None
) -> Meanwhile | None:
    """The changes behind a form's error, if it failed for being out of date."""
    if seen and isinstance(error, Stale):
        return since(database, caller, key, seen.number, seen.archived)
    return None
