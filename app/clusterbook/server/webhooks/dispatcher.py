"""Keeps every webhook up with the audit log: each in a task of its own, so that none waits for another."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.webhooks import DeliveryInfo
from clusterbook.errors import Unavailable
from clusterbook.server.background import repeating
from clusterbook.server.webhooks import events
from clusterbook.server.webhooks.receiver import Receiver
from clusterbook.store import webhook_queue, webhooks
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.tables.webhooks import Webhook
from clusterbook.store.webhook_queue import LEASE_SECONDS, Progress

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.5
_RENEW_EVERY = 1
_LONGEST_PAUSE = 300
# The database's clock counts whole seconds, so a lease may end that much sooner than it seems to here.
_SURE_OF_LEASE_FOR = LEASE_SECONDS - 2


@asynccontextmanager
async def sending_webhooks(database: Database, public_url: str | None) -> AsyncIterator[None]:
    turns: dict[int, asyncio.Task[None]] = {}

    async def start_those_due() -> None:
        for webhook_id in await run_in_threadpool(webhook_queue.due, database):
            if webhook_id not in turns:
                turns[webhook_id] = asyncio.create_task(take_turn(webhook_id))

    async def take_turn(webhook_id: int) -> None:
        try:
            await _Turn(database, public_url).run(webhook_id)
        except Unavailable:
            pass  # The lease runs out, and the webhook is due again.
        except Exception:
            log.exception("Unexpected error while sending webhook %d. It will be tried again.", webhook_id)
        finally:
            del turns[webhook_id]

    async with repeating("looking for webhooks to send", start_those_due, _LOOK_EVERY):
        yield
    for turn in turns.values():
        turn.cancel()
    await asyncio.gather(*turns.values(), return_exceptions=True)


class _Turn:
    """One hold on a webhook's lease. It ends when all is sent, a delivery fails, or the lease is lost."""

    def __init__(self, database: Database, public_url: str | None) -> None:
        self._database, self._public_url = database, public_url
        self._name = secrets.token_hex(8)
        self._sure_until = time.monotonic() + _SURE_OF_LEASE_FOR

    async def run(self, webhook_id: int) -> None:
        webhook = await run_in_threadpool(webhook_queue.take_lease, self._database, webhook_id, self._name)
        if webhook is None:
            return
        progress = Progress(webhook.sent_through, webhook.failures)
        sending = asyncio.create_task(self._send_all(webhook, progress))
        try:
            while not sending.done():
                await asyncio.wait([sending], timeout=_RENEW_EVERY)
                if not sending.done() and not await self._save(webhook, progress, LEASE_SECONDS):
                    return
            await self._save(webhook, progress, hold_for=sending.result())
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError):
                await sending

    async def _save(self, webhook: Webhook, progress: Progress, hold_for: int) -> bool:
        asked_at = time.monotonic()
        is_held = await run_in_threadpool(
            webhook_queue.save_progress, self._database, webhook.id, self._name, progress, hold_for
        )
        if is_held:
            self._sure_until = asked_at + _SURE_OF_LEASE_FOR
        return is_held

    async def _send_all(self, webhook: Webhook, progress: Progress) -> int:
        """Returns how many seconds to leave the webhook alone."""
        async with aclosing(Receiver(webhook)) as receiver:
            while True:
                entries, last = await run_in_threadpool(
                    webhook_queue.entries_after, self._database, webhook, progress.sent_through
                )
                if last == progress.sent_through:
                    return 0
                for entry in entries:
                    if time.monotonic() > self._sure_until:  # After a freeze, another process may be sending.
                        return 0
                    event_id = f"msg_{webhook.id}_{entry['hash'][:24]}"
                    delivery = await receiver.send(event_id, events.event(entry, self._public_url))
                    progress.last_delivery = delivery
                    if not delivery["succeeded"]:
                        progress.failures += 1
                        log.warning("Webhook %d failed: %s", webhook.id, delivery["result"])
                        return min(1 << (progress.failures - 1), _LONGEST_PAUSE)
                    progress.sent_through, progress.failures = entry["sequence"], 0
                progress.sent_through = last


async def send_test(database: Database, caller: Caller, webhook_id: int) -> DeliveryInfo:
    webhook = await run_in_threadpool(webhooks.get, database, caller, webhook_id)
    async with aclosing(Receiver(webhook)) as receiver:
        delivery = await receiver.send(f"msg_test_{secrets.token_hex(12)}", events.trial_event(caller.name))
    await run_in_threadpool(webhook_queue.save_test, database, webhook_id, delivery)
    return delivery
