"""Connections and transactions, on SQLite or PostgreSQL."""

import json
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, SQLModel

from clusterbook.errors import ClusterbookError, StorageFull, Unavailable

log = logging.getLogger(__name__)

_WRITE_LOCK = 0x636C7573  # PostgreSQL's advisory locks are named by number.
_LOCK_WAIT = 60
# So that a database host that vanishes is noticed in seconds, not in the kernel's quarter of an hour.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "application_name": "clusterbook",
    "client_encoding": "utf8",
}


class Database:
    def __init__(self, location: Path | str) -> None:
        """`location` is an SQLite file or a PostgreSQL URL."""
        self.path = location if isinstance(location, Path) else None
        self.engine = _sqlite(location) if isinstance(location, Path) else _postgres(location)
        self.after_commit: Callable[[], object] = lambda: None
        self._one_writer = threading.Lock()

    def __str__(self) -> str:
        url = self.engine.url
        return str(self.path or f"PostgreSQL database {url.database} at {url.host or 'its socket'}")

    def read(self) -> AbstractContextManager[Session]:
        """A transaction that sees one moment throughout."""
        return self._transaction(writes=False, exclusive=False)

    def write(self, exclusive: bool = True) -> AbstractContextManager[Session]:
        """A transaction that is durable once the block ends.

        Exclusive ones take turns across all processes, so what one reads stays true until it commits.
        """
        return self._transaction(writes=True, exclusive=exclusive or self.path is not None)

    def insert_if_absent(self, session: Session, row: SQLModel) -> None:
        insert = sqlite.insert if self.path else postgresql.insert
        session.exec(insert(type(row)).values(row.model_dump()).on_conflict_do_nothing())

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, writes: bool, exclusive: bool) -> Iterator[Session]:
        with translated_errors(), ExitStack() as stack:
            if exclusive:
                # Queueing here, before a connection is taken, leaves the pool to readers.
                stack.enter_context(self._one_writer)
            if exclusive and self.path:
                # SQLite before 3.51.3 can lose a write that races another connection's checkpoint. A commit
                # checkpoints after it has let go of SQLite's own lock, so this one is held around both.
                stack.enter_context(filelock.FileLock(f"{self.path}.lock").acquire(_LOCK_WAIT, 0.002))
            session = stack.enter_context(Session(self.engine, expire_on_commit=False))
            if self.path:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            else:
                # A writer must see what was committed while it waited for the lock.
                level = "READ COMMITTED" if writes else "REPEATABLE READ"
                connection = session.connection(execution_options={"isolation_level": level})
                if exclusive:
                    connection.execute(text(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}s'"))
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"))
            yield session
            if writes:
                session.commit()
                self.after_commit()


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (
        exc.OperationalError,
        exc.InterfaceError,
        exc.InternalError,
        exc.TimeoutError,
        filelock.Timeout,
    ) as error:
        raise outage(getattr(error, "orig", None) or error) from error
    except exc.DatabaseError as error:
        if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise ClusterbookError(
                f"The database file is damaged ({error.orig}). Restore an export."
            ) from error
        raise


def outage(cause: BaseException) -> Unavailable:
    """The cause may name hosts and users, so it goes to the log and not to the client."""
    log.warning("The database failed: %s", " ".join(str(cause).split()) or type(cause).__name__)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
        return StorageFull(
            "The database's disk is full or cannot be written, so nothing was saved. Free some space."
        )
    return Unavailable("The database is not answering. Try again shortly.")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        pool_size=8,
        max_overflow=24,
        pool_timeout=10,
        hide_parameters=True,
        json_serializer=lambda value: json.dumps(value, separators=(",", ":")),
        **options,
    )


def _sqlite(path: Path) -> Engine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # Closing a descriptor of an open database would drop this process's locks on it.
        path.touch(mode=0o600)
    engine = _engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": _LOCK_WAIT})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # Transactions are begun by hand.
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def _postgres(address: str) -> Engine:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ClusterbookError(
            "CLUSTERBOOK_DATABASE_URL must look like postgresql://user:password@host/database. "
            "Unset it for SQLite."
        )
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    return _engine(url, pool_pre_ping=True)
