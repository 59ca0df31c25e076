"""Exports and imports a whole installation. docs/operations.md describes the file."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, LargeBinary, Table, exc, select

from clusterbook.errors import ClusterbookError, Conflict
from clusterbook.store.database import Database
from clusterbook.store.tables import metadata
from clusterbook.store.verify import Verified, verify

FORMAT = "clusterbook-export"
FORMAT_VERSION = 1
_TABLES = ("head", "audit", "tokens", "records", "versions", "contents", "labels", "launches", "board_parts")
_BATCH_BYTES = 1024 * 1024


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
    yield {"format": FORMAT, "version": FORMAT_VERSION}
    with database.read() as session:
        for name in _TABLES:
            table = metadata().tables[name]
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=200)
            for row in session.connection().execute(query):
                yield {"table": name, "row": row._asdict()}


def restore(
    database: Database, lines: Iterable[bytes], advance: Callable[[], object] = lambda: None
) -> Verified:
    """Into an empty database, and only if the file is whole and its chain verifies."""
    with database.write() as session:
        connection, tables = session.connection(), metadata().tables
        if any(
            connection.execute(select(tables[name]).limit(1)).first() for name in _TABLES if name != "head"
        ):
            raise Conflict(
                f"{database} is not empty. Import into a new one, before any server has started on it."
            )
        connection.execute(tables["head"].delete())
        try:
            for name, rows in groupby(_checked_rows(lines), key=itemgetter(0)):
                _insert(connection, tables[name], rows)
        except (ValueError, KeyError, TypeError, RecursionError, exc.StatementError) as error:
            if isinstance(error, exc.OperationalError):
                raise
            raise ClusterbookError(
                "The export is damaged: one of its rows cannot be read or stored."
            ) from error
        return verify(session, advance=advance)


def _insert(connection: Connection, table: Table, rows: Iterable[tuple[str, dict[str, Any], int]]) -> None:
    binary = [column.name for column in table.c if isinstance(column.type, LargeBinary)]
    batch: list[dict[str, Any]] = []
    pending = 0
    for _, row, size in rows:
        batch.append(row | {name: base64.b64decode(row[name]) for name in binary})
        pending += size
        if pending > _BATCH_BYTES:
            connection.execute(table.insert(), batch)
            batch, pending = [], 0
    if batch:
        connection.execute(table.insert(), batch)


def _checked_rows(lines: Iterable[bytes]) -> Iterator[tuple[str, dict[str, Any], int]]:
    digest = hashlib.sha256()
    # Line ends may have been changed on the way, as by a checkout on Windows.
    content = (line.strip().removeprefix(b"\xef\xbb\xbf") + b"\n" for line in lines if line.strip())
    digest.update(_checked_header(next(content, b"")))
    for line in content:
        item = json.loads(line)
        if "sha256" in item:
            if item["sha256"] != digest.hexdigest() or next(content, None):
                raise ClusterbookError(
                    "The export was changed after it was written: its checksum does not match."
                )
            return
        digest.update(line)
        yield item["table"], item["row"], len(line)
    raise ClusterbookError("The export is cut short: its closing checksum is missing.")


def _checked_header(line: bytes) -> bytes:
    if not line.startswith(f'{{"format":"{FORMAT}"'.encode()):
        raise ClusterbookError("This file is not a Clusterbook export.")
    if json.loads(line)["version"] > FORMAT_VERSION:
        raise ClusterbookError(
            "This export was written by a newer release. Upgrade Clusterbook to import it."
        )
    return line
