"""Transactions, on SQLite or PostgreSQL. Every wait in them has a deadline."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import exc
from sqlmodel import Session, SQLModel

from clusterbook.errors import ClusterbookError, StorageFull, Unavailable
from clusterbook.store.backends import DEADLINE, LONG_DEADLINE, Backend, Purpose

log = logging.getLogger(__name__)


class Database:
    def __init__(self, location: Path | str) -> None:
        """`location` is an SQLite file or a PostgreSQL URL."""
        self.path = location if isinstance(location, Path) else None
        self.backend = _backend(location)
        self.engine = self.backend.engine
        self.after_commit: Callable[[], object] = lambda: None
        self._one_writer = threading.Lock()
        self._writers_blocked_since: float | None = None

    def __str__(self) -> str:
        return str(self.backend)

    def read(self, long: bool = False) -> AbstractContextManager[Session]:
        """A transaction that sees one moment throughout. `long` is for work on the whole database."""
        return self._transaction("read", long)

    def write(self, exclusive: bool = True, long: bool = False) -> AbstractContextManager[Session]:
        """A transaction that is durable once the block ends.

        Exclusive ones take turns across all processes, so what one reads stays true until it commits. On
        SQLite all are exclusive. Do slow work before the block: PostgreSQL ends a write that stalls.
        """
        return self._transaction("exclusive write" if exclusive or self.path else "write", long)

    def insert_if_absent(self, session: Session, row: SQLModel) -> None:
        session.exec(self.backend.insert(type(row)).values(row.model_dump()).on_conflict_do_nothing())

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, purpose: Purpose, long: bool) -> Iterator[Session]:
        deadline = LONG_DEADLINE if long else DEADLINE
        with _translated_errors(), ExitStack() as stack:
            if purpose == "exclusive write":
                stack.enter_context(self._turn_to_write(deadline))
            session = stack.enter_context(self.backend.begin(purpose, deadline))
            if purpose == "exclusive write":
                self._writers_blocked_since = None
            yield session
            if purpose != "read":
                session.commit()
                self.after_commit()

    @contextmanager
    def _turn_to_write(self, deadline: float) -> Iterator[None]:
        """This process's writers queue here, before they take a connection, so readers keep the pool."""
        # Time since the queue last moved counts too, or writers behind a stuck lock would use up all threads.
        now = time.monotonic()
        self._writers_blocked_since = since = self._writers_blocked_since or now
        if not self._one_writer.acquire(timeout=max(since + deadline - now, 1)):
            raise TimeoutError(f"no write has got the lock for {deadline} s")
        try:
            yield
        finally:
            self._one_writer.release()


def _backend(location: Path | str) -> Backend:
    if isinstance(location, Path):
        from clusterbook.store.backends.sqlite import Sqlite

        return Sqlite(location)
    from clusterbook.store.backends.postgres import Postgres  # Its driver is slow to import.

    return Postgres(location)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (
        exc.OperationalError,
        exc.InterfaceError,
        exc.InternalError,
        exc.TimeoutError,
        TimeoutError,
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
