"""Protected labels, and the requests to move them."""

from typing import Literal

from typing_extensions import TypedDict

from clusterbook.api_types.common import Kind

# A request is outdated when its label moves, or its record is archived, before anyone has decided.
RequestState = Literal["open", "approved", "rejected", "withdrawn", "outdated"]
Decision = Literal["approve", "reject", "withdraw"]


class ProtectionInfo(TypedDict):
    id: str
    label: str
    scope: str | None
    created_by: str
    created_at: str


class RequestInfo(TypedDict):
    """A request to move `label` from the version `before` to `version`."""

    id: int
    state: RequestState
    kind: Kind
    name: str
    label: str
    version: int
    before: int | None
    message: str
    asked_by: str
    asked_at: str
    closed_by: str | None
    closed_at: str | None
    reply: str
