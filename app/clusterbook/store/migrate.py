"""Brings a database up to this release's tables. A database's format is its Alembic revision."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc

from clusterbook.errors import ClusterbookError, Unavailable
from clusterbook.resources import folder
from clusterbook.store.database import Database


def migrate(database: Database) -> None:
    """All or nothing, and under the write lock, so that replicas that start together migrate once."""
    if format_of(database) == newest_format():
        return
    with _naming_the_cause(database), database.write(long=True) as session:
        _format(database, session.connection())
        upgrade(session.connection(), newest_format())


def format_of(database: Database) -> str | None:
    """None if it has no tables yet. Looking changes nothing."""
    with _naming_the_cause(database), database.read() as session:
        return _format(database, session.connection())


def upgrade(connection: Connection, to_format: str) -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, to_format)


def revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


@cache
def known_formats() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def newest_format() -> str:
    return known_formats()[0]


def _format(database: Database, connection: Connection) -> str | None:
    found = revision(connection)
    if found is not None and found not in known_formats():
        raise ClusterbookError(
            f"{database} was written by a newer release of Clusterbook (format {found}). "
            "Upgrade Clusterbook to open it."
        )
    return found


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(folder("migrations")).replace("%", "%%"))
    return config


@contextmanager
def _naming_the_cause(database: Database) -> Iterator[None]:
    """A client is told only that the database is not answering, but whoever runs it needs the reason."""
    try:
        yield
    except (Unavailable, exc.DatabaseError) as error:
        cause = getattr(error.__cause__, "orig", error.__cause__) or error
        reason = str(cause).partition("\n")[0]
        raise Unavailable(f"Cannot open {database}: {reason}") from error
