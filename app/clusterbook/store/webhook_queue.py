"""What each webhook is still owed, and which process may send it.

The audit log is the queue, so an event is durable as soon as its change is. A process sends only while it
holds the webhook's lease. Leases go by the database's clock, since replicas' clocks differ.
"""

from dataclasses import dataclass

from sqlalchemy import BigInteger, cast
from sqlmodel import col, func, select, update

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.webhooks import DeliveryInfo
from clusterbook.store import audit
from clusterbook.store.actions import RECORD_ACTIONS
from clusterbook.store.database import Database
from clusterbook.store.scopes import within
from clusterbook.store.tables.audit import AuditEntry, Head
from clusterbook.store.tables.webhooks import Webhook

LEASE_SECONDS = 8
_BATCH = 500
_NOW = cast(func.extract("epoch", func.now()), BigInteger)


@dataclass
class Progress:
    sent_through: int
    failures: int
    last_delivery: DeliveryInfo | None = None


def due(database: Database) -> list[int]:
    """The webhooks that are behind the log, and that no process is sending or pausing."""
    query = select(Webhook.id).where(Webhook.sent_through < Head.sequence, Webhook.free_at <= _NOW)
    with database.read() as session:
        return list(session.exec(query))


def take_lease(database: Database, webhook_id: int, sender: str) -> Webhook | None:
    """None if another process was quicker."""
    is_free = (col(Webhook.id) == webhook_id) & (col(Webhook.free_at) <= _NOW)
    with database.write(exclusive=False) as session:
        taken = session.exec(
            update(Webhook).where(is_free).values(sender=sender, free_at=_NOW + LEASE_SECONDS)
        )
        return session.get(Webhook, webhook_id) if taken.rowcount else None


def save_progress(
    database: Database, webhook_id: int, sender: str, progress: Progress, hold_for: int
) -> bool:
    """Keeps other processes off for `hold_for` seconds. False if the lease is lost or the webhook is gone."""
    is_held = (col(Webhook.id) == webhook_id) & (col(Webhook.sender) == sender)
    change = update(Webhook).where(is_held)
    change = change.values(
        sent_through=progress.sent_through, failures=progress.failures, free_at=_NOW + hold_for
    )
    if progress.last_delivery:
        change = change.values(last_delivery=progress.last_delivery)
    with database.write(exclusive=False) as session:
        return bool(session.exec(change).rowcount)


def save_test(database: Database, webhook_id: int, delivery: DeliveryInfo) -> None:
    """A test that succeeds also ends the pause after a failure, since the receiver is back."""
    change = update(Webhook).where(col(Webhook.id) == webhook_id)
    with database.write(exclusive=False) as session:
        session.exec(change.values(last_delivery=delivery))
        if delivery["succeeded"]:
            is_pausing = col(Webhook.free_at) > _NOW + LEASE_SECONDS
            session.exec(change.where(is_pausing).values(failures=0, free_at=0))


def entries_after(database: Database, webhook: Webhook, sequence: int) -> tuple[list[AuditItem], int]:
    """The webhook's share of the next few hundred entries, and the number of the last of those."""
    query = select(AuditEntry).where(AuditEntry.sequence > sequence).order_by(col(AuditEntry.sequence))
    with database.read() as session:
        rows = session.exec(query.limit(_BATCH)).all()
    actions = webhook.actions or RECORD_ACTIONS
    wanted = [audit.item(row) for row in rows if row.action in actions and within(webhook.scope, row.record)]
    return wanted, rows[-1].sequence if rows else sequence
