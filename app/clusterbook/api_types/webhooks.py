"""Webhooks, and what they are sent."""

from typing_extensions import TypedDict

from clusterbook.api_types.audit import AuditItem


class DeliveryInfo(TypedDict):
    time: str
    succeeded: bool
    result: str


class WebhookInfo(TypedDict):
    """`host` is all that is ever shown of the URL, whose path is usually its secret."""

    id: int
    host: str
    scope: str | None
    actions: list[str] | None
    created_by: str
    created_at: str
    last_delivery: DeliveryInfo | None


class NewWebhook(WebhookInfo):
    secret: str


class Event(TypedDict):
    """`data` is null in a test."""

    type: str
    timestamp: str
    text: str
    data: AuditItem | None
