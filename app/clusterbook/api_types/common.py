"""What every part of the API shares."""

from typing import Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12

Kind = Literal["clusters", "profiles"]
Role = Literal["reader", "editor", "admin"]
Strategy = Literal["server", "multi_worker", "parameter_server"]
Severity = Literal["error", "warning"]


Item = TypeVar("Item")

LATEST = "latest"  # The ref that names a record's newest version.


def noun_of(kind: str) -> str:
    """What one record of that kind is called, such as "cluster"."""
    return kind.removesuffix("s")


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
    # Where the fault is, for a manifest or a syntax error. The message says so too.
    file: NotRequired[str]
    line: NotRequired[int]


class Problem(TypedDict):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    findings: NotRequired[list[Finding]]
