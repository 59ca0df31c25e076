"""The audit log's entries."""

from typing import Any

from typing_extensions import TypedDict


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
