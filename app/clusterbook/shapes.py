"""The JSON that the API speaks. The OpenAPI description and the client's types both come from here."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

Kind = Literal["clusters", "profiles"]
Role = Literal["reader", "editor", "admin"]
Strategy = Literal["server", "multi_worker", "parameter_server"]
Severity = Literal["error", "warning"]
MessageName = Literal[
    "ServerDef", "RPCOptions", "RecvBufRespExtra", "ClusterDef", "ConfigProto", "ClusterDeviceFilters"
]
InputForm = Literal[
    "json", "text", "protobuf", "delimited", "tf_config", "cluster_spec", "tfjob", "hostlist", "raw"
]
RecordForm = Literal["protobuf", "delimited", "json", "text"]
TaskForm = Literal[RecordForm, "tf_config"]
OutputForm = Literal[TaskForm, "raw"]

FORM_OF_SUFFIX: dict[str, Literal[RecordForm, "tfjob"]] = {
    ".json": "json",
    ".pb": "protobuf",
    ".binpb": "protobuf",
    ".bin": "protobuf",
    ".pbtxt": "text",
    ".txtpb": "text",
    ".textproto": "text",
    ".delimited": "delimited",
    ".yaml": "tfjob",
    ".yml": "tfjob",
}

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    """Part of a list. Pass `next` as `cursor` for the rest; it is null on the last page."""

    items: list[Item]
    next: str | None


class Finding(TypedDict):
    """A fault in an input. An error refuses the save, and a warning does not."""

    severity: Severity
    code: str
    pointer: str
    message: str


class Problem(TypedDict):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    findings: NotRequired[list[Finding]]


class Change(TypedDict):
    """One value that differs. `before` is null if it was added, and `after` if it was removed."""

    path: str
    before: Any
    after: Any


class Diff(TypedDict):
    base: int
    version: int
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
    task_count: int
    summary: list[str]
    findings: list[Finding]


class VersionDetail(VersionInfo):
    definition: dict[str, Any]
    changes: NotRequired[list[Change]]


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


class LaunchInfo(TypedDict):
    id: str
    version: int
    created_at: str
    created_by: str
    task_count: int
    fetched_count: int
    pruned: bool


class FetchInfo(TypedDict):
    task: str
    time: str
    address: str


class Board(LaunchInfo):
    fetched: list[str]
    missing: list[str]
    fetches: list[FetchInfo]


class AuditItem(TypedDict):
    sequence: int
    time: str
    actor: str
    address: str
    action: str
    kind: str
    record: str
    version: int | None
    detail: dict[str, Any]
    previous_hash: str
    hash: str


class TokenInfo(TypedDict):
    name: str
    role: Role
    scope: str | None
    created_at: str
    expires_at: str | None


class NewToken(TokenInfo):
    token: str


class Identity(TypedDict):
    name: str
    role: Role
    scope: str | None


def stamp(version: int, sha256: str) -> str:
    """Names a version by number and content, so that a restored database cannot pass another off as it."""
    return f"{version}-{sha256[:16]}"
