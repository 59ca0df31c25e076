"""Makes, lists and removes webhooks."""

import base64
import secrets
from collections.abc import Sequence
from typing import Any, cast
from urllib.parse import urlsplit

from sqlmodel import Session, col, select

from clusterbook.api_types.common import Page
from clusterbook.api_types.webhooks import DeliveryInfo, NewWebhook, WebhookInfo
from clusterbook.errors import NotFound
from clusterbook.findings import bad_parameter
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import ACTIONS, RECORD_ACTIONS
from clusterbook.store.callers.access import Caller
from clusterbook.store.callers.scopes import check_scope
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.paging import FIRST_PAGE, Window
from clusterbook.store.tables.audit import Head
from clusterbook.store.tables.webhooks import Webhook
from clusterbook.text import listing as listed
from clusterbook.text import quote

SECRET_PREFIX = "whsec_"


def create(
    database: Database, caller: Caller, url: str, scope: str | None, actions: Sequence[str] | None
) -> NewWebhook:
    """It is sent what happens from now on. Making it twice gives the same one, secret and all."""
    caller.require("admin")
    check_scope(scope)
    _check_actions(actions, scope)
    chosen = sorted(set(actions or ()))
    with database.write() as session:
        for twin in session.exec(select(Webhook).where(Webhook.url == url)):
            if (twin.scope, twin.actions) == (scope, chosen):
                return NewWebhook(**info(twin), secret=twin.secret)
        own_entry = session.get_one(Head, 1).sequence + 1
        row = Webhook(
            id=own_entry,
            url=url,
            secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
            scope=scope,
            actions=chosen,
            created_by=caller.name,
            created_at=now(),
            sent_through=own_entry,
            last_delivery={},
        )
        session.add(row)
        audit.append(session, caller, "webhook_create", "webhooks", str(row.id), detail=terms(row))
        return NewWebhook(**info(row), secret=row.secret)


def _check_actions(actions: Sequence[str] | None, scope: str | None) -> None:
    if actions is not None and not actions:
        raise bad_parameter("With no actions, a webhook would be sent nothing. Name some, or leave them out.")
    for action in actions or ():
        if action not in ACTIONS:
            raise bad_parameter(
                f"There is no action {quote(action)}. Use some of: {listed(ACTIONS, most=50)}."
            )
        if scope and action not in RECORD_ACTIONS:
            raise bad_parameter(
                f'"{action}" concerns no cluster or profile, so no scope has it. Leave one out.'
            )


def remove(database: Database, caller: Caller, webhook_id: int) -> None:
    caller.require("admin")
    with database.write() as session:
        session.delete(_find(session, webhook_id))
        audit.append(session, caller, "webhook_delete", "webhooks", str(webhook_id))


def get(database: Database, caller: Caller, webhook_id: int) -> Webhook:
    caller.require("admin")
    with database.read() as session:
        return _find(session, webhook_id)


def listing(database: Database, caller: Caller, window: Window = FIRST_PAGE) -> Page[WebhookInfo]:
    caller.require("admin")
    query = (
        select(Webhook).where(Webhook.id > int(window.after("[0-9]{1,18}") or 0)).order_by(col(Webhook.id))
    )
    with database.read() as session:
        rows: list[Webhook]
        rows, cursor = window.rows(session, query, lambda row: row.id)
    return {"items": [info(row) for row in rows], "next": cursor}


def terms(row: Webhook) -> dict[str, Any]:
    """For the audit log, which must hold neither the URL nor the secret."""
    return {"scope": row.scope, "actions": row.actions}


def info(row: Webhook) -> WebhookInfo:
    return {
        "id": row.id,
        "host": urlsplit(row.url).hostname or "",
        "scope": row.scope,
        "actions": row.actions or None,
        "created_by": row.created_by,
        "created_at": row.created_at,
        "last_delivery": cast(DeliveryInfo, row.last_delivery) or None,
    }


def _find(session: Session, webhook_id: int) -> Webhook:
    row = session.get(Webhook, webhook_id) if 0 < webhook_id < 2**63 else None
    if row is None:
        raise NotFound(f"There is no webhook {webhook_id}.")
    return row
