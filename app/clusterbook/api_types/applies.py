"""What applying manifests does, or would do."""

from typing import Literal

from typing_extensions import TypedDict

from clusterbook.api_types.common import Finding, Kind
from clusterbook.api_types.records import Change, LabelMove


class AppliedManifest(TypedDict):
    """`state` is about the version alone. `undoes` has what others set and the manifest takes back."""

    kind: Kind
    name: str
    file: str
    state: Literal["created", "changed", "unchanged"]
    version: int
    summary: list[str]
    changes: list[Change]
    label_moves: list[LabelMove]
    findings: list[Finding]
    undoes: list[Finding]


class Applied(TypedDict):
    """Profiles come first. `differs` is whether the server held anything other than the manifests say."""

    items: list[AppliedManifest]
    differs: bool
