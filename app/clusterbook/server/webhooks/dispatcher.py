"""Keeps every webhook up with the audit log: each in a task of its own, so that none waits for another."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from anyio import CapacityLimiter, to_thread

from clusterbook.api_types.audit import AuditItem
from clusterbook.errors import Unavailable
from clusterbook.server.background import repeating
from clusterbook.server.webhooks import events
from clusterbook.store import webhook_queue
from clusterbook.store.database import Database
from clusterbook.store.tables.webhooks import Webhook
from clusterbook.store.webhook_queue import LEASE_SECONDS, Progress

log = logging.getLogger(__name__)

# All in seconds.
_CHECK_IN_EVERY = 0.5
_LONGEST_PAUSE = 300
_TIME_TO_FINISH = 2  # For the deliveries that are under way when the server stops.
# The database's clock counts whole seconds, so a lease may end sooner than it seems to here.
_SURE_OF_LEASE_FOR = LEASE_SECONDS - 2


@asynccontextmanager
async def sending_webhooks(database: Database, public_url: str | None) -> AsyncIterator[None]:
    dispatcher = _Dispatcher(database, public_url)
    async with repeating("looking for webhooks to send", dispatcher.check_in, _CHECK_IN_EVERY):
        yield
        await dispatcher.stop()


@dataclass
class _Lease:
    task: asyncio.Task[None]
    progress: Progress


class _Dispatcher:
    def __init__(self, database: Database, public_url: str | None) -> None:
        self._database, self._public_url = database, public_url
        self._name = secrets.token_hex(8)
        self._leases: dict[int, _Lease] = {}
        self._sure_of_leases_until = 0.0
        self._is_stopping = False
        self._checking_in = asyncio.Lock()
        self._one_reader = CapacityLimiter(1)  # However many webhooks there are, routes keep their threads.

    async def check_in(self) -> None:
        """Saves how far each webhook has got, renews the leases, and starts on the webhooks that are due."""
        async with self._checking_in:
            if not self._leases and not await to_thread.run_sync(webhook_queue.any_due, self._database):
                return
            asked_at = time.monotonic()
            reports = {webhook_id: replace(lease.progress) for webhook_id, lease in self._leases.items()}
            kept, taken = await to_thread.run_sync(
                webhook_queue.check_in, self._database, self._name, reports, not self._is_stopping
            )
            self._sure_of_leases_until = asked_at + _SURE_OF_LEASE_FOR
            for webhook_id in self._leases.keys() - kept:
                self._leases.pop(webhook_id).task.cancel()
            for webhook in taken:
                progress = Progress(webhook.sent_through, webhook.failures)
                self._leases[webhook.id] = _Lease(asyncio.create_task(self._run(webhook, progress)), progress)

    async def stop(self) -> None:
        """Gives up the leases, so that another process goes on at once from the next event."""
        self._is_stopping = True
        async with self._checking_in:
            tasks = [lease.task for lease in self._leases.values()]
        if not tasks:
            return
        await asyncio.wait(tasks, timeout=_TIME_TO_FINISH)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        with suppress(Unavailable):  # Then the leases run out by themselves.
            await self.check_in()

    async def _run(self, webhook: Webhook, progress: Progress) -> None:
        pause = 0
        try:
            pause = await self._send_all(webhook, progress)
        except Unavailable:
            pass  # The store has logged why, and the webhook is still due.
        except Exception:
            log.exception("Unexpected error while sending webhook %d. It will be tried again.", webhook.id)
            pause = _count_failure(progress)
        finally:
            progress.pause = pause

    async def _send_all(self, webhook: Webhook, progress: Progress) -> int:
        """Sends until it has caught up, a delivery fails, or it must stop. Returns the seconds to pause."""
        from clusterbook.server.webhooks.receiver import Receiver

        async with aclosing(Receiver(webhook)) as receiver:
            while True:
                entries, last = await self._entries_after(webhook, progress.sent_through)
                if last == progress.sent_through:
                    return 0
                for entry in entries:
                    # After a freeze or a database outage, another process may have the lease.
                    if self._is_stopping or time.monotonic() > self._sure_of_leases_until:
                        return 0
                    event_id = f"msg_{webhook.id}_{entry['hash'][:24]}"
                    delivery = await receiver.send(event_id, events.event(entry, self._public_url))
                    progress.last_delivery = delivery
                    if not delivery["succeeded"]:
                        log.warning("Webhook %d failed: %s", webhook.id, delivery["result"])
                        return _count_failure(progress)
                    progress.sent_through, progress.failures = entry["sequence"], 0
                progress.sent_through = last

    async def _entries_after(self, webhook: Webhook, sequence: int) -> tuple[list[AuditItem], int]:
        return await to_thread.run_sync(
            webhook_queue.entries_after, self._database, webhook, sequence, limiter=self._one_reader
        )


def _count_failure(progress: Progress) -> int:
    """Returns the seconds to pause: 1, 2, 4 and so on."""
    pause: int = min(2**progress.failures, _LONGEST_PAUSE)
    progress.failures += 1
    return pause
