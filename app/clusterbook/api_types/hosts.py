"""Where a host is used, and replacing it."""

from typing import NotRequired

from typing_extensions import TypedDict

from clusterbook.api_types.common import Finding
from clusterbook.api_types.records import Change


class HostUse(TypedDict):
    """A task on the host. The last three say why its version counts."""

    cluster: str
    version: int
    task: str
    address: str
    newest: bool
    labels: list[str]
    launches: list[str]


class HostUses(TypedDict):
    """A page of uses. `similar` names other hosts with the same short name, if there are any."""

    items: list[HostUse]
    next: str | None
    similar: NotRequired[list[str]]


class ReplacedCluster(TypedDict):
    """`version` is the new one, and `base` the stamp of the version that it builds on."""

    cluster: str
    version: int
    base: str
    changes: list[Change]
    findings: list[Finding]


class LabelOnHost(TypedDict):
    cluster: str
    label: str
    version: int


class LaunchOnHost(TypedDict):
    cluster: str
    launch: str


class Replacement(TypedDict):
    """The clusters that changed, and the labels and running launches that still use the old host."""

    items: list[ReplacedCluster]
    labels: list[LabelOnHost]
    launches: list[LaunchOnHost]
