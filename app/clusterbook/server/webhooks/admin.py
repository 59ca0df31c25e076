"""What an admin does that involves a webhook's URL: making the webhook, and sending it a test."""

import secrets
from collections.abc import Sequence
from contextlib import aclosing

from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.webhooks import DeliveryInfo, NewWebhook
from clusterbook.server.webhooks import events
from clusterbook.store import webhook_queue, webhooks
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database


def create(
    database: Database, caller: Caller, url: str, scope: str | None, actions: Sequence[str] | None
) -> NewWebhook:
    from clusterbook.server.webhooks.targets import checked_url

    return webhooks.create(database, caller, checked_url(url), scope, actions)


async def send_test(database: Database, caller: Caller, webhook_id: int) -> DeliveryInfo:
    from clusterbook.server.webhooks.receiver import Receiver

    webhook = await run_in_threadpool(webhooks.get, database, caller, webhook_id)
    async with aclosing(Receiver(webhook)) as receiver:
        delivery = await receiver.send(f"msg_test_{secrets.token_hex(12)}", events.trial_event(caller.name))
    await run_in_threadpool(webhook_queue.save_test, database, webhook_id, delivery)
    return delivery
