"""What one server process keeps in memory, and how that stays as fresh as the database.

Versions never change, so what is made from them is cached by digest. Tokens and refs do change, so they
are cached in a Snapshot, which is thrown away whenever the audit log's head has moved. Each request reads the
head first, and so sees every change that was acknowledged before it began, by any process.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, MutableMapping
from itertools import repeat
from typing import Generic, Protocol, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from clusterbook.server.boot import crowds
from clusterbook.server.boot.replies import Resolved
from clusterbook.store.callers import credentials
from clusterbook.store.callers.credentials import Credential
from clusterbook.store.database import Database
from clusterbook.store.freshness import HeadMark, head_reader

_SNAPSHOT_ENTRIES = 10_000


class Measured(Protocol):
    @property
    def memory(self) -> int:
        """Roughly how many bytes it holds."""


CacheKey = TypeVar("CacheKey", bound=Hashable)
Value = TypeVar("Value")
MeasuredValue = TypeVar("MeasuredValue", bound=Measured)


class Memo(Generic[CacheKey, Value]):
    """A cache that loads each missing key once, however many requests want it at the same time."""

    def __init__(self, values: MutableMapping[CacheKey, Value]) -> None:
        self.values = values
        self.peek = values.get  # It costs less than awaiting `get`.
        # For each key that is being loaded, the requests that wait for it.
        self._waiting: dict[CacheKey, list[asyncio.Future[Value | None]]] = {}
        self._retrying: WeakValueDictionary[CacheKey, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: CacheKey, load: Callable[[], Awaitable[Value]]) -> Value:
        if (value := self.peek(key)) is not None:
            return value
        if key not in self._waiting:
            return await self._load_for_all(key, load)
        loaded: asyncio.Future[Value | None] = asyncio.get_running_loop().create_future()
        self._waiting[key].append(loaded)
        if (value := await loaded) is not None:
            return value
        # The fault may have been in the first request alone, so each of the others gets its own try.
        async with self._retrying.setdefault(key, asyncio.Lock()):
            if (value := self.peek(key)) is None:
                value = self.values[key] = await load()
            return value

    async def _load_for_all(self, key: CacheKey, load: Callable[[], Awaitable[Value]]) -> Value:
        self._waiting[key], value = [], None
        try:
            value = self.values[key] = await load()
            return value
        finally:
            crowds.deliver(zip(self._waiting.pop(key), repeat(value)))


def bounded(mebibytes: int) -> MutableMapping[CacheKey, MeasuredValue]:
    """Drops the least recently used values. One that is larger than the bound is kept, alone."""
    most = mebibytes * 1024 * 1024
    return LRUCache(most, getsizeof=lambda value: min(value.memory, most))


# All that decides which version a request gets: the kind, name, ref, launch, and whether it is to boot.
Reference: TypeAlias = tuple[str, str, str, str | None, bool]


class Snapshot:
    def __init__(self, head: HeadMark) -> None:
        self.head = head
        self.credentials: Memo[str, Credential] = Memo({})
        self.targets: Memo[Reference, Resolved] = Memo({})

    @property
    def is_full(self) -> bool:
        return len(self.credentials.values) + len(self.targets.values) > _SNAPSHOT_ENTRIES


class Caches:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.current = Snapshot((-1, ""))
        self._head = head_reader(database)

    async def snapshot(self) -> Snapshot:
        head = await self._head.read()
        if head != self.current.head or self.current.is_full:
            self.current = Snapshot(head)
        return self.current

    async def credential(self, snapshot: Snapshot, secret: bytes) -> Credential:
        digest = credentials.digest(secret)
        return await snapshot.credentials.get(
            digest, lambda: asyncio.to_thread(credentials.by_hash, self.database, digest)
        )

    async def close(self) -> None:
        await self._head.close()
