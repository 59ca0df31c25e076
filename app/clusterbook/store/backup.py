"""Exports and imports a whole installation. docs/backups.md describes the file.

Every table in store/tables/ is taken, with the columns that the database itself has. So no table can be
forgotten, and a database of an earlier release is exported as it is.
"""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sqlalchemy import Connection, LargeBinary, MetaData, Table, exc, select

from clusterbook.errors import ClusterbookError, Conflict
from clusterbook.store import migrate
from clusterbook.store.audit_log.verify import Broken, Verified, verify
from clusterbook.store.database import Database
from clusterbook.store.tables import metadata

FORMAT = "clusterbook-export"
FORMAT_VERSION = 2
# Format 1 does not name its database's format, because there was only this one.
_DATABASE_OF_FORMAT_1 = "0001"
_LEFT_OUT = ("alembic_version", "sign_ins")
_BATCH_BYTES = 1024 * 1024


class _Row(NamedTuple):
    table: str
    values: dict[str, Any]
    size: int


def export(database: Database) -> Iterator[bytes]:
    """The file's lines, from one moment of the database, which stays open to writers."""
    digest = hashlib.sha256()
    for item in _items(database):
        line = _line(item)
        digest.update(line)
        yield line
    yield _line({"sha256": digest.hexdigest()})


def _line(item: dict[str, Any]) -> bytes:
    text = json.dumps(item, separators=(",", ":"), default=lambda data: base64.b64encode(data).decode())
    return text.encode() + b"\n"


def _items(database: Database) -> Iterator[dict[str, Any]]:
    with database.read(long=True) as session:
        connection = session.connection()
        database_format = migrate.revision(connection)
        if database_format == _DATABASE_OF_FORMAT_1:  # So that the release that wrote it can import it.
            yield {"format": FORMAT, "version": 1}
        else:
            yield {"format": FORMAT, "version": FORMAT_VERSION, "database": database_format}
        for table in _exported(_tables(connection)):
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=200)
            try:
                for row in connection.execute(query):
                    yield {"table": table.name, "row": row._asdict()}
            except ValueError:
                raise Broken(f'A row of the table "{table.name}" was altered, and cannot be read.') from None


def _tables(connection: Connection) -> MetaData:
    """Ours alone, since a PostgreSQL database may hold another program's tables too."""
    ours = {*metadata().tables, "alembic_version"}
    tables = MetaData()
    tables.reflect(connection, only=lambda name, _: name in ours)
    return tables


def _exported(tables: MetaData) -> list[Table]:
    return [table for table in tables.sorted_tables if table.name not in _LEFT_OUT]


def restore(
    database: Database,
    lines: Iterable[bytes],
    advance: Callable[[], object] = lambda: None,
    earlier_head: str | None = None,
) -> Verified:
    """Into an empty database, and only if the file is whole and its chain verifies.

    The rows go into tables of the format that they came from, and the migrations then bring them up to date.
    """
    # Line ends may have been changed on the way, as by a checkout on Windows.
    content = (line.strip().removeprefix(b"\xef\xbb\xbf") + b"\n" for line in lines if line.strip())
    header = next(content, b"")
    database_format = _database_format(header)
    with database.write(long=True) as session:
        connection = session.connection()
        _drop_empty_tables(database, connection)
        migrate.upgrade(connection, database_format)
        tables = _tables(connection).tables
        connection.execute(tables["head"].delete())
        try:
            for name, rows in groupby(_checked_rows(header, content), key=attrgetter("table")):
                _insert(connection, tables[name], rows)
        except exc.OperationalError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError, exc.StatementError) as error:
            raise ClusterbookError(
                "The export is damaged: one of its rows cannot be read or stored."
            ) from error
        migrate.upgrade(connection, migrate.newest_format())
        return verify(session, earlier_head, advance)


def verify_any_format(
    database: Database, earlier_head: str | None, advance: Callable[[], object] = lambda: None
) -> Verified:
    """A database of an earlier release must stay as it is, so an upgraded copy is checked in its place."""
    if migrate.format_of(database) == migrate.newest_format():
        with database.read(long=True) as session:
            return verify(session, earlier_head, advance)
    with (
        TemporaryDirectory(prefix="clusterbook-") as folder,
        closing(Database(Path(folder, "copy.db"))) as copy,
    ):
        return restore(copy, export(database), advance, earlier_head)


def _drop_empty_tables(database: Database, connection: Connection) -> None:
    tables = _tables(connection)
    for table in _exported(tables):
        if table.name != "head" and connection.execute(select(table).limit(1)).first():
            raise Conflict(
                f"{database} is not empty. Import into a new one, before any server has started on it."
            )
    tables.drop_all(connection)


def _insert(connection: Connection, table: Table, rows: Iterable[_Row]) -> None:
    binary = [column.name for column in table.c if isinstance(column.type, LargeBinary)]
    batch: list[dict[str, Any]] = []
    pending = 0
    for _, values, size in rows:
        decoded = {name: base64.b64decode(values[name]) for name in binary if values[name] is not None}
        batch.append(values | decoded)
        pending += size
        if pending > _BATCH_BYTES:
            connection.execute(table.insert(), batch)
            batch, pending = [], 0
    if batch:
        connection.execute(table.insert(), batch)


def _checked_rows(header: bytes, lines: Iterator[bytes]) -> Iterator[_Row]:
    digest = hashlib.sha256(header)
    for line in lines:
        item = json.loads(line)
        if "sha256" in item:
            if item["sha256"] != digest.hexdigest() or next(lines, None):
                raise ClusterbookError(
                    "The export was changed after it was written: its checksum does not match."
                )
            return
        digest.update(line)
        yield _Row(item["table"], item["row"], len(line))
    raise ClusterbookError("The export is cut short: its closing checksum is missing.")


def _database_format(header: bytes) -> str:
    try:
        fields = json.loads(header)
        is_export = fields["format"] == FORMAT
        is_newer = fields["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        is_export = False
    if not is_export:
        raise ClusterbookError("This file is not a Clusterbook export.")
    database_format: str = fields.get("database", _DATABASE_OF_FORMAT_1)
    if is_newer or database_format not in migrate.known_formats():
        raise ClusterbookError(
            "This export was written by a newer release. Upgrade Clusterbook to import it."
        )
    return database_format
