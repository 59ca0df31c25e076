"""Clusters and profiles, their versions and their history."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from clusterbook.api_types.common import Finding, Strategy


class Change(TypedDict):
    """One value that differs. `before` is null if it was added, and `after` if it was removed."""

    path: str
    before: Any
    after: Any


class Diff(TypedDict):
    """`authors` saved the versions after the lower of the two, up to the higher. The earliest is first."""

    base: int
    version: int
    authors: list[str]
    changes: list[Change]
    summary: list[str]


class VersionInfo(TypedDict):
    name: str
    version: int
    sha256: str
    author: str
    message: str
    created_at: str
    strategy: Strategy | None
    profile: str | None
    rollback_of: int | None
    task_count: int
    takes_rest: bool
    summary: list[str]
    findings: list[Finding]


class LabelMove(TypedDict):
    """What becomes of a label that a manifest lists, and that names another version or none.

    A protected one does not move. It is `requested`, or `declined` if that was asked before and turned down.
    """

    label: str
    before: int | None
    version: int
    state: Literal["moved", "requested", "declined"]
    request: int | None


class VersionDetail(VersionInfo):
    """`changes` comes with a dry run, `label_moves` with a manifest, and `labels_behind` with a rollback."""

    definition: dict[str, Any]
    changes: NotRequired[list[Change]]
    label_moves: NotRequired[list[LabelMove]]
    labels_behind: NotRequired[dict[str, int]]


class HistoryItem(VersionInfo):
    labels: list[str]


class RecordItem(VersionInfo):
    """A record with its newest version."""

    labels: dict[str, int]
    archived: bool


class BlameItem(TypedDict):
    path: str
    value: Any
    version: int
    author: str
    created_at: str


class Blame(TypedDict):
    version: int
    items: list[BlameItem]


class LabelInfo(TypedDict):
    label: str
    version: int


class ProfileUser(TypedDict):
    """A cluster whose newest version has its transport options from a profile."""

    name: str
    version: int
    profile_version: int
    behind: bool


def stamp(version: int, sha256: str) -> str:
    """Names a version by number and content, so that a restored database cannot pass another off as it."""
    return f"{version}-{sha256[:16]}"
