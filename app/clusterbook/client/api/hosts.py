"""Finding a host, and replacing it."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from clusterbook.api_types.hosts import HostUse, Replacement
from clusterbook.client.api.requests import Requests


class HostMethods(Requests):
    def hosts(self, host: str) -> Iterator[HostUse]:
        """Where a newest or labelled version, or a running launch, uses the host."""
        return self.items(["hosts", host])

    def similar_hosts(self, host: str) -> list[str]:
        """Other hosts in use that have the same short name, such as gpu17.example.com for gpu17."""
        return list(self.json("GET", ["hosts", host], {"limit": 1}).get("similar", []))

    def replace_host(
        self,
        old: str,
        new: str,
        clusters: Sequence[str] | Literal["all"],
        *,
        message: str = "",
        dry_run: bool = False,
        previewed: Replacement | None = None,
    ) -> Replacement:
        """With the result of a dry run as `previewed`, it raises Stale rather than save anything else."""
        body: dict[str, object] = {"new": new}
        body |= {"all": True} if clusters == "all" else {"clusters": clusters}
        if previewed:
            body["seen"] = {item["cluster"]: item["base"] for item in previewed["items"]}
        params = {"message": message, "dry_run": dry_run}
        return cast(Replacement, self.json("POST", ["hosts", old, "replace"], params, json=body))
