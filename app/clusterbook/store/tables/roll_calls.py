"""A launch's attempts, and the processes that joined them."""

from dataclasses import dataclass

from sqlalchemy import JSON, Boolean, Column, Index, Integer, String, Table
from sqlmodel import Field, SQLModel

from clusterbook.api_types.launches import TaskState
from clusterbook.store.tables.columns import Sorted


class Attempt(SQLModel, table=True):
    __tablename__ = "attempts"
    __table_args__ = (
        Index("attempts_by_activity", "is_active", "name"),
        Index("attempts_by_state", "name", "state", "changed_at"),
        Index("attempts_by_audit", "audit"),
    )

    name: str = Field(primary_key=True, sa_type=Sorted)
    launch: str = Field(primary_key=True, sa_type=Sorted)
    number: int = Field(primary_key=True)
    random_id: str  # Members greet each other with it.
    began_at: str
    changed_at: str = Field(sa_type=Sorted)  # When `state` last changed.
    revision: int = 0  # Grows with each write, so that the newer of two readings can be told.
    stage: str = "joining"
    state: str = "gathering"
    cause: str | None = None
    culprit: str | None = None  # The seat that the cause is about, until that task comes back.
    audit: str | None = None  # "due" when it fails, and "written" once the audit log says so.
    is_active: bool = True  # It is the launch's newest, and some member is still waiting or running.
    size: int | None = None  # Tasks in all jobs. Unknown until a member says how far a `+` goes.
    seat_count: int
    counts: dict[str, int] = Field(sa_type=JSON)  # How many of its members are in each state.
    not_awaited: int = 0  # How many of those are evaluators that the others do not wait for.
    chief_is_done: bool = False  # Under `parameter_server`, where the other tasks never end by themselves.
    was_overtaken: bool = False  # A task came back during the proving, so its members may join the next.


@dataclass(slots=True)
class Member:
    """A row of `members`. It is no model, because building one would cost more than the rest of a join."""

    name: str
    launch: str
    task: str  # The seat's name.
    process: str  # The digest of its secret.
    attempt: int
    is_awaited: bool
    proves: bool
    beats: bool
    state: TaskState  # Until it ends: "joined" while it has yet to prove, then "proved".
    address: str | None
    endpoint: str | None  # The address in the spelling that equal addresses share.
    machine: str | None
    client: str  # Where its request came from.
    joined_at: str
    seen_at: str
    is_replaced: bool = False  # Another process has taken its seat in this attempt.
    exit_code: int | None = None
    signal: str | None = None
    tail: str | None = None
    notes: str | None = None  # One a line.
    fault: str | None = None  # Why a dial that it is still retrying has failed so far.


members = Table(
    "members",
    SQLModel.metadata,
    *(Column(name, Sorted, primary_key=True) for name in ("name", "launch", "task", "process")),
    Column("attempt", Integer, nullable=False),
    Column("is_awaited", Boolean, nullable=False),
    Column("proves", Boolean, nullable=False),
    Column("beats", Boolean, nullable=False),
    Column("state", String, nullable=False),
    Column("address", String),
    Column("endpoint", Sorted),
    Column("machine", String),
    Column("client", String, nullable=False),
    Column("joined_at", String, nullable=False),
    Column("seen_at", Sorted, nullable=False),
    Column("is_replaced", Boolean, nullable=False),
    Column("exit_code", Integer),
    Column("signal", String),
    Column("tail", String),
    Column("notes", String),
    Column("fault", String),
    Index("members_by_endpoint", "name", "launch", "attempt", "endpoint"),
)
