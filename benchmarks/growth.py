"""Whether anything slows as history grows: a new installation beside one with years in it. Milliseconds."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from sqlalchemy import insert

from benchmarks import inputs
from benchmarks.features import Work, call, milliseconds
from clusterbook.store.audit_log import audit
from clusterbook.store.database import Database
from clusterbook.store.names import Key
from clusterbook.store.tables.audit import AuditEntry, Head
from tests.support.history import save
from tests.support.servers import Server, Terminal

RECORDS, VERSIONS, ENTRIES = 10_000, 10_000, 1_000_000


def database_of(server: Server) -> closing[Database]:
    return closing(Database(server.folder / "data" / "clusterbook.db"))


def _fill(database: Database) -> None:
    for number in range(VERSIONS):
        save(database, Key("clusters", "busy"), inputs.cluster(8, 2222 + number), seen_stamps="*")
    for number in range(RECORDS):
        save(database, Key("clusters", f"team-{number}"), {"worker": ["gpu7:2222", *inputs.addresses(7)]})
    grow_audit_log(database, ENTRIES)


def grow_audit_log(database: Database, length: int) -> None:
    with database.write() as session:  # In bulk, but chained like any other entry.
        head = session.get_one(Head, 1)
        sequence, previous = head.sequence, head.hash
        while sequence < length:
            batch = []
            for _ in range(min(10_000, length - sequence)):
                sequence += 1
                entry = {
                    "sequence": sequence,
                    "time": head.time,
                    "actor": f"editor-{sequence % 50}",
                    "address": "192.0.2.1",
                }
                entry |= {
                    "action": "launch_delete",
                    "kind": "clusters",
                    "record": f"team-{sequence % RECORDS}",
                }
                entry |= {"version": 1, "detail": {"launch": f"run-{sequence}"}, "previous_hash": previous}
                previous = audit.entry_hash(entry)
                batch.append(entry | {"hash": previous})
            session.connection().execute(insert(AuditEntry), batch)
        head.sequence, head.hash = sequence, previous


def _work(server: Server, scoped_token: str) -> Iterator[tuple[str, Work]]:
    ports = itertools.count(20_000)
    yield "save", lambda: server.admin.save("busy", inputs.cluster(8, next(ports)))
    yield (
        "boot fetch of a new launch",
        lambda: call(server, "GET", f"/api/v1/clusters/busy/ranks/0?launch=r{next(ports)}")(),
    )
    for path in (
        "/clusters",
        "/clusters?q=busy",
        "/clusters/busy/versions",
        "/clusters/busy/diff?base=1",
        "/clusters/busy/blame",
        "/hosts/unused",
        "/hosts/gpu7",
        "/audit",
        "/audit?record=busy",
        "/audit?actor=admin&since=2020-01-01",
        "/audit?record=busy&action=launch_delete",
    ):
        yield f"API: `{path}`", call(server, "GET", f"/api/v1{path}")
    for path in ("/clusters", "/audit"):
        scoped = {"Authorization": f"Bearer {scoped_token}"}
        yield f"API: `{path}`, with a narrow scope", call(server, "GET", f"/api/v1{path}", headers=scoped)
    for path in ("/", "/clusters/busy", "/clusters/busy/history", "/hosts/gpu7", "/requests", "/audit"):
        yield f"page: `{path}`", call(server, "GET", path)


def rows() -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        server.admin.save("busy", inputs.cluster(8, 1))
        token = server.token("reader", scope="bus?")
        small = {title: milliseconds(work) for title, work in _work(server, token)}
        with database_of(server) as database:
            _fill(database)
        table = [
            ["history", "new", f"{VERSIONS:,} versions, {RECORDS:,} clusters, {ENTRIES:,} audit entries"]
        ]
        table += [
            [title, f"{small[title]:,.0f}", f"{milliseconds(work):,.0f}"]
            for title, work in _work(server, token)
        ]
        operator = Terminal(f"{folder}/home", **server.database)
        for command, variables in (
            (["audit", "verify"], {}),
            (["export", "all.jsonl"], {}),
            (["import", "all.jsonl"], {"CLUSTERBOOK_DATA_DIR": f"{folder}/restored"}),
        ):
            taken = milliseconds(partial(operator.run, *command, **variables), runs=1)
            table.append([f"CLI: `{' '.join(command)}`", "", f"{taken:,.0f}"])
    return table
