"""Reads the audit log's head from the event loop: the one query that every request pays for."""

import asyncio
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from clusterbook.store.database import Database, outage

if TYPE_CHECKING:
    from psycopg import AsyncConnection

    from clusterbook.store.backends.postgres import Postgres

HeadMark: TypeAlias = tuple[int, str]

_QUERY = "SELECT sequence, hash FROM head"


class HeadReader(Protocol):
    async def read(self) -> HeadMark:
        """The head, as of some moment after the caller's request arrived."""

    async def close(self) -> None: ...


def head_reader(database: Database) -> HeadReader:
    if database.path:
        return _Sqlite(database.path)
    return _Postgres(cast("Postgres", database.backend).parameters)


class _Sqlite:
    """A WAL reader never waits for a writer, so this takes microseconds and needs no thread.

    Tasks that were already queued on the event loop when a query ran share its answer, since their requests
    had arrived by then. The loop runs its queue in order, so `_forget` comes before any later task.
    """

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=1)
        self._head: HeadMark | None = None

    async def read(self) -> HeadMark:
        if self._head is None:
            asyncio.get_running_loop().call_soon(self._forget)
            try:
                self._head = cast(HeadMark, self._connection.execute(_QUERY).fetchone())
            except sqlite3.Error as error:
                raise outage(error) from error
        return self._head

    def _forget(self) -> None:
        self._head = None

    async def close(self) -> None:
        self._connection.close()


class _Postgres:
    """Requests that arrive together share one query, which starts only after all of them arrived."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        hosts = parameters.get("host", "").split(",")
        self._deadline = len(hosts) * float(parameters["connect_timeout"]) + 1  # Time to try each of them.
        self._idle_connection: AsyncConnection[Any] | None = None
        self._waiting: list[asyncio.Future[HeadMark]] = []
        self._answering: asyncio.Task[None] | None = None

    async def read(self) -> HeadMark:
        answer: asyncio.Future[HeadMark] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer_all())
        return await answer

    async def _answer_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            # Not a timeout around the await: cancelling psycopg would wait on the silent server once more.
            query = asyncio.ensure_future(self._query())
            await asyncio.wait([query], timeout=self._deadline)
            fault = query.exception() if query.done() else TimeoutError()
            query.cancel()
            error = outage(fault) if fault else None
            for answer in batch:
                if answer.done():  # Its request was cancelled.
                    continue
                if error:
                    answer.set_exception(type(error)(str(error)))
                else:
                    answer.set_result(query.result())

    async def _query(self) -> HeadMark:
        import psycopg

        connection, self._idle_connection = self._idle_connection, None
        if connection:
            with suppress(psycopg.OperationalError):  # It may be left from before a restart.
                return await self._fetch(connection)
        return await self._fetch(
            await psycopg.AsyncConnection.connect(autocommit=True, prepare_threshold=None, **self._parameters)
        )

    async def _fetch(self, connection: "AsyncConnection[Any]") -> HeadMark:
        try:
            [(sequence, digest)] = await (await connection.execute(_QUERY)).fetchall()
        except BaseException:
            await connection.close()
            raise
        self._idle_connection = connection
        return sequence, digest

    async def close(self) -> None:
        if self._idle_connection:
            await self._idle_connection.close()
