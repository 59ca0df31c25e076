"""The API, as typed methods."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self, cast

import httpx

from clusterbook.api_types.access import Identity, NewToken, TokenInfo
from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import Kind, Role, Strategy
from clusterbook.api_types.forms import InputForm, RecordForm
from clusterbook.api_types.launches import Board, LaunchInfo
from clusterbook.api_types.records import (
    Blame,
    Diff,
    HistoryItem,
    LabelInfo,
    ProfileUser,
    RecordItem,
    VersionDetail,
    VersionInfo,
    stamp,
)
from clusterbook.client import http
from clusterbook.client.settings import connection
from clusterbook.errors import Unavailable

Ref = str | int
_TIMEOUT = httpx.Timeout(120, connect=5)
_WAIT = 50  # Below the minute after which many proxies give up.
_PAGE = 200


class Client:
    """`url` and `token` default to CLUSTERBOOK_URL and CLUSTERBOOK_TOKEN, then to the saved login."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.connection = connection(url, token)
        self._http = http.session(self.connection)
        self.clusters = Records(self, "clusters")
        self.profiles = Records(self, "profiles")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def whoami(self) -> Identity:
        return cast(Identity, self.json("GET", ["whoami"]))

    def profile_users(self, name: str) -> Iterator[ProfileUser]:
        return self.items(["profiles", name, "clusters"])

    def launches(self, name: str, version: int | None = None) -> Iterator[LaunchInfo]:
        return self.items(["clusters", name, "launches"], version=version)

    def launch(self, name: str, launch: str) -> Board:
        return cast(Board, self.json("GET", ["clusters", name, "launches", launch]))

    def delete_launch(self, name: str, launch: str) -> None:
        self.request("DELETE", ["clusters", name, "launches", launch])

    def audit(
        self,
        record: str | None = None,
        actor: str | None = None,
        action: str | None = None,
        since: str | None = None,
    ) -> Iterator[AuditItem]:
        return self.items(["audit"], record=record, actor=actor, action=action, since=since)

    def tokens(self) -> Iterator[TokenInfo]:
        return self.items(["tokens"])

    def create_token(
        self, name: str, role: Role, scope: str | None = None, expires_in: float | None = None
    ) -> NewToken:
        body = {"name": name, "role": role, "scope": scope, "expires_in": expires_in}
        return cast(NewToken, self.json("POST", ["tokens"], json=body))

    def revoke_token(self, name: str) -> None:
        self.request("DELETE", ["tokens", name])

    def request(
        self, method: str, route: list[str], params: Mapping[str, Any] | None = None, **options: Any
    ) -> httpx.Response:
        """Tries each replica in turn. A write moves on only if it cannot have been carried out."""
        *others, last = self.connection.urls
        for url in others:
            try:
                return http.send(
                    self._http, method, url, http.path(*route), params or {}, _TIMEOUT, **options
                )
            except Unavailable as error:
                if method != "GET" and not isinstance(error, http.NotReached):
                    raise
        return http.send(self._http, method, last, http.path(*route), params or {}, _TIMEOUT, **options)

    def json(
        self, method: str, route: list[str], params: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        return _json(self.request(method, route, params, **options))

    def items(self, route: list[str], **params: Any) -> Iterator[Any]:
        """Every item of a list, a page at a time."""
        cursor = ""
        while cursor is not None:
            page = self.json("GET", route, params | {"limit": _PAGE, "cursor": cursor})
            yield from page["items"]
            cursor = page["next"]


class Records:
    """Clusters, or profiles."""

    def __init__(self, client: Client, kind: Kind) -> None:
        self.client, self.kind = client, kind

    def list(self, search: str = "", archived: bool = False) -> Iterator[RecordItem]:
        return self.client.items([self.kind], q=search, archived=archived)

    def get(self, name: str, ref: Ref = "latest") -> VersionDetail:
        return cast(VersionDetail, self.client.json("GET", [self.kind, name], {"ref": ref}))

    def download(self, name: str, ref: Ref = "latest", form: RecordForm = "protobuf") -> bytes:
        return self.client.request("GET", [self.kind, name], {"ref": ref, "as": form}).content

    def save(
        self,
        name: str,
        content: bytes | str | Mapping[str, Any],
        *,
        base: VersionInfo | Literal["*"] | None = None,
        form: InputForm | None = None,
        message: str = "",
        strategy: Strategy | None = None,
        profile: str | None = None,
        dry_run: bool = False,
    ) -> VersionDetail:
        """Over an existing record, `base` is the version that was edited, or "*" to overwrite any."""
        params = {
            "from": form,
            "message": message,
            "strategy": strategy,
            "profile": profile,
            "dry_run": dry_run,
        }
        data = content if isinstance(content, bytes | str) else json.dumps(content)
        return cast(
            VersionDetail,
            self.client.json("PUT", [self.kind, name], params, content=data, headers=_if_match(base)),
        )

    def versions(self, name: str) -> Iterator[HistoryItem]:
        return self.client.items([self.kind, name, "versions"])

    def diff(self, name: str, base: Ref | None = None, ref: Ref = "latest") -> Diff:
        return cast(Diff, self.client.json("GET", [self.kind, name, "diff"], {"base": base, "ref": ref}))

    def blame(self, name: str, ref: Ref = "latest") -> Blame:
        return cast(Blame, self.client.json("GET", [self.kind, name, "blame"], {"ref": ref}))

    def rollback(
        self, name: str, ref: Ref, message: str = "", base: VersionInfo | None = None
    ) -> VersionDetail:
        route, params = [self.kind, name, "rollback"], {"ref": ref, "message": message}
        return cast(VersionDetail, self.client.json("POST", route, params, headers=_if_match(base)))

    def label(self, name: str, label: str, ref: Ref) -> LabelInfo:
        body = {"version": self.get(name, ref)["version"]}
        return cast(LabelInfo, self.client.json("PUT", [self.kind, name, "labels", label], json=body))

    def unlabel(self, name: str, label: str) -> None:
        self.client.request("DELETE", [self.kind, name, "labels", label])

    def archive(self, name: str) -> None:
        self.client.request("DELETE", [self.kind, name])

    def restore(self, name: str) -> None:
        self.client.request("POST", [self.kind, name, "restore"])

    def watch(self, name: str, ref: Ref = "latest") -> Iterator[VersionDetail]:
        """What `ref` names now, and then each time that changes. Once begun, it outlasts outages."""
        seen: dict[str, str] = {}
        while True:
            try:
                response = self.client.request(
                    "GET", [self.kind, name], {"ref": ref, "wait": _WAIT}, headers=seen
                )
            except Unavailable:
                if not seen:
                    raise
                time.sleep(1)
                continue
            if response.status_code != 304:
                yield _json(response)
                seen = {"If-None-Match": response.headers["etag"]}


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise Unavailable(
            f"{response.url.host} did not answer as a Clusterbook server does. Check the URL."
        ) from None


def _if_match(base: VersionInfo | Literal["*"] | None) -> dict[str, str]:
    if base is None:
        return {}
    return {"If-Match": base if isinstance(base, str) else f'"{stamp(base["version"], base["sha256"])}"'}
