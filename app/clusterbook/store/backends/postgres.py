"""PostgreSQL, reached directly or through a pooler.

PgBouncer in transaction mode gives each transaction any of its server connections. So nothing here outlives
a transaction: there is no prepared statement, and every setting and lock is the transaction's own.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from sqlalchemy import URL, Connection, Table, exc, text
from sqlalchemy.dialects import postgresql
from sqlmodel import Session, SQLModel

from clusterbook.errors import ClusterbookError
from clusterbook.store.backends import DEADLINE, LONG_DEADLINE, Purpose, pooled_engine

WRITE_LOCK = 0x636C7573  # Advisory locks are named by number.
# Every ordinary write shares this one. It blocks nothing, and only marks the sessions that may be ended.
_WRITER_MARK = WRITE_LOCK + 1
# Seconds that a writer may send nothing before PostgreSQL ends its session, and so frees its locks.
_WRITER_MAY_STALL = 10
# Less for one that has only just got the write lock: each worker of a frozen replica may be in the queue.
_NEW_HOLDER_MAY_STALL = 3
# Seconds past a query's deadline after which the database itself is taken to be frozen.
_GRACE = 2

_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/@]*):(?P<password>[^@?]*)@)?(?P<rest>.*)")
_DEFAULTS = {
    "fallback_application_name": "clusterbook",
    "client_encoding": "utf8",
    # So that a host that vanishes is noticed in seconds, not in the kernel's quarter of an hour.
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
_SET_TIMEOUTS = (
    "SELECT set_config('statement_timeout', :query, true),"
    " set_config('idle_in_transaction_session_timeout', :stall, true)"
)
_AND_MARK = f", pg_advisory_xact_lock_shared({_WRITER_MARK})"
_END_STALLED_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    f" WHERE locktype = 'advisory' AND objid = {_WRITER_MARK} AND datname = current_database()"
    " AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => :seconds)"
)


class Postgres:
    def __init__(self, url: str) -> None:
        self.parameters = _parameters(url)
        self.engine = pooled_engine(
            URL.create("postgresql+psycopg"),
            creator=lambda: _ImpatientConnection.connect(prepare_threshold=None, **self.parameters),
            pool_pre_ping=True,
        )

    def __str__(self) -> str:
        name = self.parameters.get("dbname", "")
        return f"PostgreSQL database {name} at {self.parameters.get('host', 'its socket')}"

    @contextmanager
    def begin(self, purpose: Purpose, deadline: int) -> Iterator[Session]:
        # A writer must see what was committed while it waited for the lock.
        level = "REPEATABLE READ" if purpose == "read" else "READ COMMITTED"
        with Session(self.engine, expire_on_commit=False) as session:
            connection = session.connection(execution_options={"isolation_level": level})
            driver = cast(_ImpatientConnection, connection.connection.driver_connection)
            driver.deadline = deadline
            try:
                _prepare(connection, purpose, deadline)
                yield session
            except exc.OperationalError as error:
                if purpose != "read" and isinstance(error.orig, psycopg.errors.QueryCanceled):
                    _end_stalled_writers(session)
                raise
            finally:
                driver.deadline = DEADLINE

    def insert(self, table: type[SQLModel] | Table) -> postgresql.Insert:
        return postgresql.insert(table)


def _prepare(connection: Connection, purpose: Purpose, deadline: int) -> None:
    is_ordinary_write = purpose != "read" and deadline != LONG_DEADLINE
    settings = text(_SET_TIMEOUTS + _AND_MARK if is_ordinary_write else _SET_TIMEOUTS)

    def allow_stall(seconds: int) -> None:
        connection.execute(settings, {"query": f"{deadline}s", "stall": f"{seconds}s"})

    if purpose == "exclusive write":
        allow_stall(_NEW_HOLDER_MAY_STALL)
        connection.execute(text(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"))
    if purpose == "read":
        allow_stall(0)  # No limit: it holds nobody up, and an export may pause for a slow pipe.
    else:
        allow_stall(_WRITER_MAY_STALL if is_ordinary_write else LONG_DEADLINE)


def _end_stalled_writers(session: Session) -> None:
    """For a writer that has waited in vain.

    PostgreSQL's own timeout misses a session that froze halfway through a query, or just after a batch of
    them: psycopg ends a batch with a message that stops the timer.
    """
    session.rollback()
    session.connection().execute(_END_STALLED_WRITERS, {"seconds": _WRITER_MAY_STALL})


class _ImpatientConnection(psycopg.Connection[Any]):
    """Gives up on a frozen database, which enforces no timeout and whose kernel still answers keepalives."""

    deadline = DEADLINE

    def wait(self, *arguments: Any, **options: Any) -> Any:
        options.setdefault("timeout", self.deadline + _GRACE)
        try:
            return super().wait(*arguments, **options)
        except psycopg.OperationalError:
            if not self.closed and self.info.transaction_status == TransactionStatus.ACTIVE:
                self.close()  # The query is still under way, so the connection is of no more use.
            raise


def _parameters(url: str) -> dict[str, Any]:
    """What the URL says, as libpq reads it, over our defaults."""
    refusal = ClusterbookError(
        "CLUSTERBOOK_DATABASE_URL must look like postgresql://user:password@host/database. "
        "Unset it for SQLite."
    )
    parts = _URL.fullmatch(url.strip())
    if parts is None:
        raise refusal
    login = ""
    if parts["password"] is not None:  # A generated one often holds a bare / or %, which libpq would misread.
        login = f"{parts['user']}:{quote(unquote(parts['password']), safe='')}@"
    try:
        given = conninfo_to_dict(f"postgresql://{login}{parts['rest']}")
    except psycopg.ProgrammingError:  # Its message may repeat the password.
        raise refusal from None
    defaults = {**_DEFAULTS, "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "3")}
    if "," in str(given.get("host", os.environ.get("PGHOST"))):  # A standby would give stale reads.
        defaults["target_session_attrs"] = os.environ.get("PGTARGETSESSIONATTRS", "primary")
    return defaults | given
