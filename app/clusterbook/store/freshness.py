"""Reads the audit log's head from the event loop: the one query that every request pays for."""

import asyncio
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from clusterbook.store.database import Database, outage

if TYPE_CHECKING:
    from psycopg import AsyncConnection

HeadMark: TypeAlias = tuple[int, str]

_QUERY = "SELECT sequence, hash FROM head"
_PATIENCE = 4


class HeadReader(Protocol):
    async def read(self) -> HeadMark:
        """The head, as of some moment after this call began."""

    async def close(self) -> None: ...


def head_reader(database: Database) -> HeadReader:
    return _Sqlite(database.path) if database.path else _Postgres(database)


class _Sqlite:
    """A WAL reader never waits for a writer, so this takes microseconds and needs no thread."""

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=1)

    async def read(self) -> HeadMark:
        try:
            head: HeadMark = self._connection.execute(_QUERY).fetchone()
        except sqlite3.Error as error:
            raise outage(error) from error
        return head

    async def close(self) -> None:
        self._connection.close()


class _Postgres:
    """Requests that arrive together share one query, which starts only after all of them arrived."""

    def __init__(self, database: Database) -> None:
        _, self._options = database.engine.dialect.create_connect_args(database.engine.url)
        self._connection: AsyncConnection[Any] | None = None
        self._waiting: list[asyncio.Future[HeadMark]] = []
        self._pump: asyncio.Task[None] | None = None

    async def read(self) -> HeadMark:
        answer: asyncio.Future[HeadMark] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._answer_all())
        return await answer

    async def _answer_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            # Not a timeout around the await: cancelling psycopg would wait on the silent server once more.
            query = asyncio.ensure_future(self._query())
            await asyncio.wait([query], timeout=_PATIENCE)
            fault = query.exception() if query.done() else TimeoutError()
            if fault:
                query.cancel()
                self._connection = None
            error = fault and outage(fault)
            for answer in batch:
                if answer.done():
                    continue
                if error:
                    answer.set_exception(type(error)(str(error)))
                else:
                    answer.set_result(query.result())

    async def _query(self) -> HeadMark:
        import psycopg

        if connection := self._connection:
            try:
                return await self._fetch(connection)
            except psycopg.OperationalError:  # It may only have gone stale, in a restart that is over.
                await connection.close()
        self._connection = await psycopg.AsyncConnection.connect(**self._options, autocommit=True)
        return await self._fetch(self._connection)

    @staticmethod
    async def _fetch(connection: "AsyncConnection[Any]") -> HeadMark:
        [head] = await (await connection.execute(_QUERY)).fetchall()
        return head[0], head[1]

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()
