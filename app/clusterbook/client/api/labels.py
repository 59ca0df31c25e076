"""The labels of clusters, or of profiles."""

from typing import Any, Literal, cast

from clusterbook.api_types.common import Kind
from clusterbook.api_types.records import LabelInfo
from clusterbook.client.api.requests import Requests


class LabelMethods:
    def __init__(self, client: Requests, kind: Kind) -> None:
        self.client, self.kind = client, kind

    def label(
        self,
        name: str,
        label: str,
        ref: str | int,
        *,
        expected: int | Literal["any"] | None = "any",
        override: str | None = None,
    ) -> LabelInfo:
        """`expected` is the version that the label must name now, or None if it must not be set yet.

        A protected label raises Forbidden, unless an admin gives a reason as `override`.
        """
        body: dict[str, Any] = {"version": self.version_of(name, ref)}
        if expected != "any":
            body["expected"] = expected
        if override is not None:
            body["override"] = override
        return cast(LabelInfo, self.client.json("PUT", [self.kind, name, "labels", label], json=body))

    def unlabel(self, name: str, label: str, *, expected: int | None = None) -> None:
        self.client.request("DELETE", [self.kind, name, "labels", label], {"expected": expected})

    def version_of(self, name: str, ref: str | int) -> int:
        if isinstance(ref, int):
            return ref
        return int(self.client.json("GET", [self.kind, name], {"ref": ref})["version"])
