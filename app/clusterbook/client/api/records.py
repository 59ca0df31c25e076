"""Clusters and profiles."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, cast

from clusterbook.api_types.common import Strategy
from clusterbook.api_types.forms import InputForm, VersionForm
from clusterbook.api_types.records import (
    Blame,
    Diff,
    HistoryItem,
    RecordItem,
    VersionDetail,
    VersionInfo,
    stamp,
)
from clusterbook.client.api.labels import LabelMethods
from clusterbook.client.api.requests import json_of
from clusterbook.errors import Unavailable

Ref = str | int
_WAIT = 50  # Below the minute after which many proxies give up.


class Records(LabelMethods):
    """Clusters, or profiles."""

    def list(self, search: str = "", archived: bool = False) -> Iterator[RecordItem]:
        return self.client.items([self.kind], q=search, archived=archived)

    def get(self, name: str, ref: Ref = "latest") -> VersionDetail:
        return cast(VersionDetail, self.client.json("GET", [self.kind, name], {"ref": ref}))

    def download(self, name: str, ref: Ref = "latest", form: VersionForm = "protobuf") -> bytes:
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

    def copy(self, name: str, new_name: str, ref: Ref = "latest", message: str = "") -> VersionDetail:
        params = {"to": new_name, "ref": ref, "message": message}
        return cast(VersionDetail, self.client.json("POST", [self.kind, name, "copy"], params))

    def archive(self, name: str, base: VersionInfo | None = None) -> None:
        """With a `base`, only if that is still the newest version. The same goes for `restore`."""
        self.client.request("DELETE", [self.kind, name], headers=_if_match(base))

    def restore(self, name: str, base: VersionInfo | None = None) -> None:
        self.client.request("POST", [self.kind, name, "restore"], headers=_if_match(base))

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
                yield json_of(response)
                seen = {"If-None-Match": response.headers["etag"]}


def _if_match(base: VersionInfo | Literal["*"] | None) -> dict[str, str]:
    if base is None:
        return {}
    return {"If-Match": base if isinstance(base, str) else f'"{stamp(base["version"], base["sha256"])}"'}
