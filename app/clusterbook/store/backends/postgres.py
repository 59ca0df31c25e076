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
_SET_TIMEOUTS = text(
    "SELECT set_config('statement_timeout', :query, true),"
    " set_config('idle_in_transaction_session_timeout', :stall, true)"
)
_END_HOLDER_STALLED_IN_A_QUERY = text(
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    f" WHERE locktype = 'advisory' AND objid = {WRITE_LOCK} AND granted AND datname = current_database()"
    " AND state = 'active' AND wait_event_type = 'Client'"
    " AND state_change < clock_timestamp() - make_interval(secs => :seconds)"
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
                if purpose == "exclusive write":
                    _take_write_lock(connection, deadline)
                _set_timeouts(connection, deadline, _longest_stall(purpose, deadline))
                yield session
            finally:
                driver.deadline = DEADLINE

    def insert(self, table: type[SQLModel] | Table) -> postgresql.Insert:
        return postgresql.insert(table)


def _longest_stall(purpose: Purpose, deadline: int) -> int:
    if purpose == "read":
        return 0  # No limit: it holds nobody up, and an export may pause for a slow pipe.
    return LONG_DEADLINE if deadline == LONG_DEADLINE else _WRITER_MAY_STALL


def _set_timeouts(connection: Connection, query: int, stall: int) -> None:
    connection.execute(_SET_TIMEOUTS, {"query": f"{query}s", "stall": f"{stall}s"})


def _take_write_lock(connection: Connection, deadline: int) -> None:
    _set_timeouts(connection, deadline, _NEW_HOLDER_MAY_STALL)
    try:
        connection.execute(text(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"))
    except exc.OperationalError as error:
        if isinstance(error.orig, psycopg.errors.QueryCanceled):
            # No timeout of PostgreSQL's ends a holder that froze halfway through sending or reading a query.
            connection.rollback()
            connection.execute(_END_HOLDER_STALLED_IN_A_QUERY, {"seconds": _WRITER_MAY_STALL})
        raise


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
