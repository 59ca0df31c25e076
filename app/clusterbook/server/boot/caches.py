"""What one server process keeps in memory, and how that stays as fresh as the database.

Versions never change, so what is made from them is cached by digest. Tokens and refs do change, so they
are cached in a Snapshot, which is thrown away whenever the audit log's head has moved. Each request reads the
head first, and so sees every change that was acknowledged before it began, by any process.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, MutableMapping
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from clusterbook.store import tokens
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.freshness import HeadMark, head_reader

CONTENT_BYTES = 128 * 1024 * 1024
_SNAPSHOT_ENTRIES = 10_000

Value = TypeVar("Value")


class Memo:
    """A cache that loads each missing key once, however many requests want it at the same time."""

    def __init__(self, values: MutableMapping[Hashable, Any]) -> None:
        self.values = values
        self._loading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def load(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        async with self._loading.setdefault(key, asyncio.Lock()):
            value: Value | None = self.values.get(key)
            if value is None:
                value = self.values[key] = await load()
            return value


class Snapshot(Memo):
    def __init__(self, head: HeadMark) -> None:
        super().__init__({})
        self.head = head


class Caches:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.content = Memo(LRUCache(CONTENT_BYTES, getsizeof=lambda value: min(value.memory, CONTENT_BYTES)))
        self.current = Snapshot((-1, ""))
        self._head = head_reader(database)

    async def snapshot(self) -> Snapshot:
        head = await self._head.read()
        if head != self.current.head or len(self.current.values) > _SNAPSHOT_ENTRIES:
            self.current = Snapshot(head)
        return self.current

    async def caller(self, snapshot: Snapshot, secret: bytes, address: str) -> Caller:
        token_hash = tokens.digest(secret)
        token = snapshot.values.get(token_hash) or await snapshot.load(
            token_hash, partial(asyncio.to_thread, tokens.by_hash, self.database, token_hash)
        )
        return tokens.caller_of(token, address)

    async def close(self) -> None:
        await self._head.close()
