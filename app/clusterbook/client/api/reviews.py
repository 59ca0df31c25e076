"""Protected labels, and the requests to move them."""

from collections.abc import Iterator
from typing import cast

from clusterbook.api_types.common import Kind
from clusterbook.api_types.reviews import Decision, ProtectionInfo, RequestInfo, RequestState
from clusterbook.client.api.requests import Requests


class ReviewMethods(Requests):
    def protections(self) -> Iterator[ProtectionInfo]:
        return self.items(["protections"])

    def protect(self, label: str, scope: str | None = None) -> ProtectionInfo:
        return cast(ProtectionInfo, self.json("POST", ["protections"], json={"label": label, "scope": scope}))

    def unprotect(self, label: str, scope: str | None = None) -> None:
        self.request("DELETE", ["protections", f"{label}:{scope}" if scope else label])

    def label_requests(
        self, name: str | None = None, state: RequestState | None = "open", kind: Kind = "clusters"
    ) -> Iterator[RequestInfo]:
        """Newest first. With no name, those of every cluster and profile."""
        return self.items([kind, name, "requests"] if name else ["requests"], state=state)

    def label_request(self, name: str, request_id: int, kind: Kind = "clusters") -> RequestInfo:
        return cast(RequestInfo, self.json("GET", [kind, name, "requests", str(request_id)]))

    def request_label(
        self, name: str, label: str, version: int, message: str = "", kind: Kind = "clusters"
    ) -> RequestInfo:
        """Asks for a label to be moved. It moves when another editor approves."""
        body = {"label": label, "version": version, "message": message}
        return cast(RequestInfo, self.json("POST", [kind, name, "requests"], json=body))

    def decide(
        self, name: str, request_id: int, decision: Decision, message: str = "", kind: Kind = "clusters"
    ) -> RequestInfo:
        route = [kind, name, "requests", str(request_id), decision]
        return cast(RequestInfo, self.json("POST", route, json={"message": message}))
