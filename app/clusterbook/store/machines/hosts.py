"""Finds where a host is used: by newest versions, labelled versions and running launches."""

from collections import defaultdict
from typing import Any

from sqlmodel import Session, col, select

from clusterbook.api_types.hosts import HostUse, HostUses
from clusterbook.definition.hosts import plain_host, read_host, short_name
from clusterbook.definition.names import NAME
from clusterbook.errors import Invalid
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.launching import launch_lists
from clusterbook.store.machines import host_index
from clusterbook.store.paging import FIRST_PAGE, MAX_LIMIT, Window
from clusterbook.store.tables.hosts import HostBucket
from clusterbook.store.tables.records import Label, Record

_MOST_SIMILAR = 10


def is_host(text: str) -> bool:
    try:
        read_host(text)
    except Invalid:
        return False
    return True


def find(database: Database, caller: Caller, host: str, window: Window = FIRST_PAGE) -> HostUses:
    """By cluster, version and task. A cursor is a cluster's name, and how many of its uses came before."""
    caller.require("reader")
    host = plain_host(read_host(host))
    first_name, _, shown = (window.after(f"{NAME}:[0-9]{{1,9}}") or ":0").partition(":")
    start = int(shown)
    end = start + min(window.limit, MAX_LIMIT)
    with database.read() as session:
        found = uses(session, caller, host, first_name, most_versions=end + 1)
        similar = [] if window.cursor else _similar(session, caller, host)
    page: HostUses = {"items": found[start:end], "next": None}
    if len(found) > end:
        name = found[end]["cluster"]
        page["next"] = f"{name}:{sum(use['cluster'] == name for use in found[:end])}"
    if similar:
        page["similar"] = similar
    return page


def uses(
    session: Session, caller: Caller, host: str, first_name: str = "", most_versions: int | None = None
) -> list[HostUse]:
    """In order, from that cluster on. `host` is in its plain spelling."""
    query = _versions_with(caller, host, f"\n{host}\t").where(HostBucket.name >= first_name)
    rows = session.exec(query.order_by(HostBucket.name, HostBucket.version).limit(most_versions)).all()
    labels = _labels(session, rows[0].name, rows[-1].name) if rows else {}
    found: dict[tuple[str, int, str, str], HostUse] = {}

    def add(name: str, number: int, task: str, address: str) -> HostUse:
        use = HostUse(
            cluster=name, version=number, task=task, address=address, newest=False, labels=[], launches=[]
        )
        return found.setdefault((name, number, task, address), use)

    for name, number, newest, packed in rows:
        for used_host, task, address in host_index.unpack(packed):
            if used_host == host:
                use = add(name, number, task, address)
                use["newest"], use["labels"] = number == newest, labels.get((name, number), [])
    for running in launch_lists.running_on(session, caller, host):
        if running.cluster >= first_name:
            add(running.cluster, running.version, running.task, running.address)["launches"].append(
                running.launch
            )
    return sorted(found.values(), key=_order)


def _versions_with(caller: Caller, host: str, text: str) -> Any:
    """The rows of the host's bucket that contain the text, for clusters in scope and not archived."""
    # Not a join: with no statistics yet, PostgreSQL would start from the records and probe for each one.
    newest = (
        select(Record.newest)
        .where(Record.kind == "clusters", Record.name == HostBucket.name, col(Record.archived).is_(False))
        .scalar_subquery()
    )
    return (
        select(HostBucket.name, HostBucket.version, newest, HostBucket.uses)
        .where(HostBucket.bucket == host_index.bucket_of(host), caller.in_scope(HostBucket.name))
        .where(col(HostBucket.uses).contains(text, autoescape=True), newest.is_not(None))
    )


def _labels(session: Session, first_name: str, last_name: str) -> dict[tuple[str, int], list[str]]:
    query = select(Label.name, Label.version, Label.label).where(
        Label.kind == "clusters", Label.name >= first_name, Label.name <= last_name
    )
    labels = defaultdict(list)
    for name, number, label in session.exec(query.order_by(Label.label)):
        labels[name, number].append(label)
    return labels


def _order(use: HostUse) -> tuple[str, int, str, int, str]:
    job, _, index = use["task"].rpartition("/")
    return use["cluster"], use["version"], job, int(index), use["address"]


def _similar(session: Session, caller: Caller, host: str) -> list[str]:
    """One machine often goes by gpu17 and by gpu17.example.com, and whoever drains it needs both."""
    short = short_name(host)
    other_spelling = f"\n{short}." if host == short else f"\n{short}\t"
    names = set()
    for row in session.exec(_versions_with(caller, host, other_spelling).limit(_MOST_SIMILAR)):
        names |= {name for name, _, _ in host_index.unpack(row.uses) if short_name(name) == short}
    return sorted(names - {host})[:_MOST_SIMILAR]
