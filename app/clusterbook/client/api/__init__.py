"""The API, as typed methods."""

from collections.abc import Iterator

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.records import ProfileUser
from clusterbook.client.api.access import AccessMethods
from clusterbook.client.api.applies import ApplyMethods
from clusterbook.client.api.hosts import HostMethods
from clusterbook.client.api.launches import LaunchMethods
from clusterbook.client.api.records import Records
from clusterbook.client.api.reviews import ReviewMethods
from clusterbook.client.api.webhooks import WebhookMethods


class Client(AccessMethods, ApplyMethods, HostMethods, LaunchMethods, ReviewMethods, WebhookMethods):
    """`url` and `token` default to CLUSTERBOOK_URL and CLUSTERBOOK_TOKEN, then to the saved login."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        super().__init__(url, token)
        self.clusters = Records(self, "clusters")
        self.profiles = Records(self, "profiles")

    def profile_users(self, name: str) -> Iterator[ProfileUser]:
        return self.items(["profiles", name, "clusters"])

    def audit(
        self,
        record: str | None = None,
        actor: str | None = None,
        action: str | None = None,
        since: str | None = None,
        until: str | None = None,
        kind: str | None = None,
    ) -> Iterator[AuditItem]:
        return self.items(
            ["audit"], record=record, actor=actor, action=action, since=since, until=until, kind=kind
        )
