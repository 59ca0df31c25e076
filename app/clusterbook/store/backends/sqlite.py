"""One SQLite file, which the processes of one machine share."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Table, event
from sqlalchemy.dialects import sqlite
from sqlmodel import Session, SQLModel

from clusterbook.store.backends import DEADLINE, Purpose, pooled_engine


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # Closing a descriptor of an open database would drop this process's locks.
            path.touch(mode=0o600)
        url = URL.create("sqlite", database=str(path))
        self.engine = pooled_engine(url, connect_args={"timeout": DEADLINE})
        event.listen(self.engine, "connect", _configure)

    def __str__(self) -> str:
        return str(self._path)

    @contextmanager
    def begin(self, purpose: Purpose, deadline: int) -> Iterator[Session]:
        with ExitStack() as stack:
            if purpose != "read":
                # SQLite before 3.51.3 can lose a write that races another connection's checkpoint. A commit
                # checkpoints after it has let go of SQLite's own lock, so this one is held around both.
                stack.enter_context(FileLock(f"{self._path}.lock").acquire(deadline, poll_interval=0.002))
            session = stack.enter_context(Session(self.engine, expire_on_commit=False))
            session.connection().exec_driver_sql("BEGIN" if purpose == "read" else "BEGIN IMMEDIATE")
            yield session

    def insert(self, table: type[SQLModel] | Table) -> sqlite.Insert:
        return sqlite.insert(table)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Transactions are begun by hand.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
