"""Webhooks."""

from collections.abc import Iterator
from typing import cast

from clusterbook.api_types.webhooks import DeliveryInfo, NewWebhook, WebhookInfo
from clusterbook.client.api.requests import Requests


class WebhookMethods(Requests):
    def webhooks(self) -> Iterator[WebhookInfo]:
        return self.items(["webhooks"])

    def create_webhook(
        self, url: str, scope: str | None = None, actions: list[str] | None = None
    ) -> NewWebhook:
        body = {"url": url, "scope": scope, "actions": actions}
        return cast(NewWebhook, self.json("POST", ["webhooks"], json=body))

    def test_webhook(self, webhook_id: int) -> DeliveryInfo:
        return cast(DeliveryInfo, self.json("POST", ["webhooks", str(webhook_id), "test"]))

    def delete_webhook(self, webhook_id: int) -> None:
        self.request("DELETE", ["webhooks", str(webhook_id)])
