"""Requests about one cluster to one of the server's replicas."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

import httpx

from clusterbook.client import http
from clusterbook.client.copies import Fetched
from clusterbook.errors import NotFound, Unavailable


@dataclass(frozen=True)
class Replica:
    client: httpx.Client
    url: str
    cluster: str
    seconds: float  # That a request may take.

    def send(self, method: str, *route: object, body: object = None, **params: object) -> httpx.Response:
        path = http.path("clusters", self.cluster, *route)
        return http.send(self.client, method, self.url, path, params, self.seconds, json=body)

    def fetch(self, *route: object, **params: Any) -> tuple[Fetched, httpx.Headers]:
        response = self.send("GET", *route, **params, **{"as": "protobuf"})
        return self.verified(response), response.headers

    def verified(self, response: httpx.Response) -> Fetched:
        version = response.headers.get("clusterbook-version", "")
        definition_sha256 = response.headers.get("clusterbook-definition-sha256", "")
        if not re.fullmatch("[0-9]{1,18} [0-9a-f]{64}", f"{version} {definition_sha256}"):
            raise self._not_clusterbook()
        if hashlib.sha256(response.content).hexdigest() != response.headers.get("clusterbook-sha256"):
            raise Unavailable(f"The answer from {self.url} does not match its digest.")
        return Fetched(int(version), definition_sha256, response.content)

    def json(self, response: httpx.Response, expected_key: str) -> Any:
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict) or expected_key not in body:
            raise self._not_clusterbook()
        return body

    def pinned_version(self, launch: str) -> int | None:
        """Not from its board, which grows with the cluster, since every task may ask this."""
        try:
            launches = self.json(self.send("GET", "launches", id=launch), "items")["items"]
        except NotFound:
            return None
        return int(launches[0]["version"]) if launches else None

    def has_cluster(self) -> bool:
        """False for an archived one too."""
        try:
            self.fetch()
        except NotFound:
            return False
        return True

    def _not_clusterbook(self) -> Unavailable:
        return Unavailable(f"{self.url} did not answer as a Clusterbook server does. Check the URL.")
