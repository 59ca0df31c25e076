"""Brings a database up to this release's tables."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import exc

from clusterbook.errors import ClusterbookError, Unavailable
from clusterbook.resources import folder
from clusterbook.store.database import Database


def migrate(database: Database) -> None:
    """All or nothing, and under the write lock, so that replicas that start together migrate once."""
    config = Config()
    config.set_main_option("script_location", str(folder("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    try:
        with database.write() as session:
            current = MigrationContext.configure(session.connection()).get_current_revision()
            if current is not None and current not in known:
                raise ClusterbookError(
                    f"{database} was written by a newer release of Clusterbook (format {current}). "
                    "Upgrade Clusterbook to open it."
                )
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
    except (Unavailable, exc.DatabaseError) as error:
        cause = getattr(error.__cause__, "orig", error.__cause__)
        raise Unavailable(f"Cannot open {database}: {str(cause).splitlines()[0]}") from error
