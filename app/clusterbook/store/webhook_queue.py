"""What each webhook is still owed, and which process may send it.

The audit log is the queue, so an event is durable as soon as its change is. A process sends only while it
holds the webhook's lease. Leases go by the database's clock, since replicas' clocks differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import BigInteger, cast
from sqlmodel import Session, col, func, select, update

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.webhooks import DeliveryInfo
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import RECORD_ACTIONS
from clusterbook.store.callers.scopes import column_within
from clusterbook.store.database import Database
from clusterbook.store.tables.audit import AuditEntry, Head
from clusterbook.store.tables.webhooks import Webhook

LEASE_SECONDS = 8
_BATCH = 500
_NOW = cast(func.extract("epoch", func.now()), BigInteger)
# Behind the log, and neither being sent nor pausing after a failure.
_IS_DUE = (col(Webhook.sent_through) < select(Head.sequence).scalar_subquery()) & (Webhook.free_at <= _NOW)


@dataclass
class Progress:
    """How far a sender has got with one webhook."""

    sent_through: int
    failures: int
    last_delivery: DeliveryInfo | None = None
    # None while it is sending. After that, the seconds for which no process should send.
    pause: int | None = None


def any_due(database: Database) -> bool:
    with database.read() as session:
        return session.exec(select(Webhook.id).where(_IS_DUE).limit(1)).first() is not None


def check_in(
    database: Database, sender: str, reports: Mapping[int, Progress], take_more: bool
) -> tuple[set[int], list[Webhook]]:
    """Saves a sender's progress. Returns the ids whose leases it keeps, and the webhooks newly leased to it.

    It is one transaction however many webhooks there are, since on SQLite a save waits for each.
    """
    kept = set()
    with database.write(exclusive=False) as session:
        for webhook_id, progress in reports.items():
            if _save_progress(session, webhook_id, sender, progress) and progress.pause is None:
                kept.add(webhook_id)
        return kept, _lease_those_due(session, sender) if take_more else []


def _save_progress(session: Session, webhook_id: int, sender: str, progress: Progress) -> bool:
    """False if another process has taken the lease, or the webhook is gone."""
    seconds = LEASE_SECONDS if progress.pause is None else progress.pause
    change = (
        update(Webhook)
        .where(col(Webhook.id) == webhook_id, col(Webhook.sender) == sender)
        .values(sent_through=progress.sent_through, failures=progress.failures, free_at=_NOW + seconds)
    )
    if progress.last_delivery:
        change = change.values(last_delivery=progress.last_delivery)
    return bool(session.connection().execute(change).rowcount)


def _lease_those_due(session: Session, sender: str) -> list[Webhook]:
    due = list(session.exec(select(Webhook).where(_IS_DUE).with_for_update(skip_locked=True)))
    if due:
        change = update(Webhook).where(col(Webhook.id).in_([webhook.id for webhook in due]))
        session.connection().execute(change.values(sender=sender, free_at=_NOW + LEASE_SECONDS))
    return due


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
    with database.read() as session:
        last = min(sequence + _BATCH, session.exec(select(Head.sequence)).one())
        wanted = select(AuditEntry).where(
            col(AuditEntry.sequence).between(sequence + 1, last),
            audit.action_without_index().in_(webhook.actions or RECORD_ACTIONS),
            column_within(webhook.scope, AuditEntry.record),
        )
        return [audit.item(row) for row in session.exec(wanted.order_by(col(AuditEntry.sequence)))], last
