"""The caches of what is made from a version's content. Each thing is made once, in a thread."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias, TypeVar

from clusterbook.api_types.forms import RecordForm, TaskForm
from clusterbook.server.boot.caches import Memo, bounded
from clusterbook.server.boot.gatherings import Gathering
from clusterbook.server.boot.payloads import RecordPayload, TaskPayload, record_payload
from clusterbook.server.boot.replies import Resolved
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import records
from clusterbook.store.launching.roll_call import progress
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.names import Key
from clusterbook.wire import formats
from clusterbook.wire.task_encoder import TaskEncoder
from clusterbook.wire.topology import RankOrder

_VersionKey: TypeAlias = tuple[str, RankOrder]  # The version's digest, and the order that ranks its tasks.
_AttemptKey: TypeAlias = str  # Its random id.
Made = TypeVar("Made")


class _RecordKey(NamedTuple):
    key: Key
    stamp: str
    created_at: str
    form: str | None


@dataclass(slots=True)
class Opening:
    """A version that a caller has been let in to."""

    caller: Caller
    key: Key
    resolved: Resolved


class Contents:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._encoders: Memo[_VersionKey, TaskEncoder] = Memo(bounded(48))
        self._gatherings: Memo[_AttemptKey, Gathering] = Memo(bounded(64))
        self._tasks: Memo[tuple[_VersionKey | _AttemptKey, TaskForm], TaskPayload] = Memo(bounded(96))
        self._records: Memo[_RecordKey | tuple[_AttemptKey, RecordForm], RecordPayload] = Memo(bounded(64))

    async def encoder(self, opening: Opening) -> TaskEncoder:
        def make() -> TaskEncoder:
            return TaskEncoder(self._stored(opening), opening.resolved.target.rank_order)

        return await self._encoders.get(opening.resolved.content_key, _in_thread(make))

    async def gathering(self, opening: Opening, attempt: Progress) -> Gathering:
        """For an attempt that all have joined."""

        async def load() -> Gathering:
            pin, encoder = opening.resolved.pin, await self.encoder(opening)
            assert pin is not None
            members = await asyncio.to_thread(progress.seated, self._database, pin, attempt.number)
            return await asyncio.to_thread(Gathering, encoder, attempt, members)

        return await self._gatherings.get(attempt.random_id, load)

    async def task_payload(
        self, opening: Opening, form: TaskForm, gathering: Gathering | None = None
    ) -> TaskPayload:
        """With a gathering, its addresses stand in place of the open ones."""
        source = gathering.attempt_id if gathering and gathering.is_filled else opening.resolved.content_key
        return await self._tasks.get(
            (source, form), partial(self._make_task_payload, opening, form, gathering)
        )

    async def _make_task_payload(
        self, opening: Opening, form: TaskForm, gathering: Gathering | None
    ) -> TaskPayload:
        encoder = gathering.encoder if gathering else await self.encoder(opening)
        return await asyncio.to_thread(TaskPayload, encoder, form)

    async def record_payload(self, opening: Opening, form: RecordForm | None) -> RecordPayload:
        version = opening.resolved.target.version

        def make() -> RecordPayload:
            return record_payload(opening.key.kind, version, self._stored(opening), form)

        cache_key = _RecordKey(opening.key, opening.resolved.stamp, version.created_at, form)
        return await self._records.get(cache_key, _in_thread(make))

    async def filled_record_payload(self, gathering: Gathering, form: RecordForm) -> RecordPayload:
        def make() -> RecordPayload:
            return RecordPayload(formats.rewrite("ServerDef", gathering.encoder.definition, form))

        return await self._records.get((gathering.attempt_id, form), _in_thread(make))

    def _stored(self, opening: Opening) -> bytes:
        return records.body(self._database, opening.caller, opening.key, opening.resolved.target.version)


def _in_thread(make: Callable[[], Made]) -> Callable[[], Awaitable[Made]]:
    return lambda: asyncio.to_thread(make)
