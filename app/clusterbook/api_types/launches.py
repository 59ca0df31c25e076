"""Launches, their roll calls and their boards. docs/launches.md tells how they are used."""

from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

from clusterbook.api_types.common import Strategy

BEAT_SECONDS = 30
LONGEST_LINGER = 8  # Seconds for which a late task's join may be held, in case the next attempt begins.
MAX_TAIL = 16_000
MAX_REASON = 1000
MAX_NOTES = 10
# How the 404 for a launch ends, while a task may still begin it.
NOT_BEGUN = "No task has arrived with that id yet."

LaunchState: TypeAlias = Literal["gathering", "running", "succeeded", "failed"]
TaskState: TypeAlias = Literal[
    "missing", "fetched", "joined", "proved", "running", "succeeded", "failed", "lost", "stopped"
]
Stage: TypeAlias = Literal["joining", "proving", "started"]
Event: TypeAlias = Literal["proved", "failed", "gave_up", "beat", "exited"]


class Place(TypedDict):
    """What a task must know before it binds a port."""

    version: int
    ref_version: int | None  # What the ref names now, if that is another version.
    strategy: Strategy | None
    job: str
    index: int
    replica: int
    rank: int | None  # This and `size` are null while nobody has said how far a `*+` goes.
    size: int | None
    address: str  # As stored, less any `+`: "*", "*:2222" or "gpu1:2222".
    port: int | None  # The ServerDef's own `port`, if it has one.
    has_open_addresses: bool
    attempt: int | None  # The launch's newest, if any task has joined.
    cause: str | None  # Why that attempt's roll call failed, if it did.
    previous_address: str | None  # Joining at this address rejoins at once, under `parameter_server`.


class Join(TypedDict):
    process: str
    address: NotRequired[str]  # Needed where the stored one is open, unless there is a `failure`.
    machine: NotRequired[str]
    proves: NotRequired[bool]  # It dials others, answers their dials, and reports "proved".
    beats: NotRequired[bool]  # It is heard from every BEAT_SECONDS until it exits, so silence means lost.
    failure: NotRequired[str]  # Why it cannot take part. This fails the attempt.


class Peer(TypedDict):
    """A member to dial."""

    job: str
    index: int
    replica: int
    address: str


class Report(TypedDict):
    process: str
    event: Event
    reason: NotRequired[str]  # With "failed", or with a "beat" while a dial is being retried.
    peer: NotRequired[Peer]  # With a reason, when the fault is in dialling that member.
    exit_code: NotRequired[int | None]  # With "exited", as are the next two.
    signal: NotRequired[int | None]
    tail: NotRequired[str]
    notes: NotRequired[list[str]]


class Standing(TypedDict):
    """How far an attempt's roll call has come."""

    attempt: int
    stage: Stage
    waiting_count: int
    waiting_for: list[str]  # The first few of them.


class LaunchInfo(TypedDict):
    """Its counts take each replica of a task as one. The last three keys are of the newest attempt."""

    id: str
    version: int
    created_at: str
    created_by: str
    task_count: int
    fetched_count: int
    pruned: bool
    state: LaunchState | None  # These three are null where tasks only fetched.
    attempt: int | None
    cause: str | None


class FetchInfo(TypedDict):
    task: str
    time: str
    address: str


class TaskInfo(TypedDict):
    task: str
    state: TaskState
    address: str | None  # Null while it is open.
    host: str | None
    exit_code: int | None  # After a signal, 128 more than its number, as in a shell.
    signal: NotRequired[str]
    tail: NotRequired[str]


class Note(TypedDict):
    text: str
    tasks: list[str]


class AttemptInfo(TypedDict):
    attempt: int
    state: LaunchState
    cause: str | None  # Its first failure, even if it has recovered.
    began_at: str
    changed_at: str  # When it came to this state.


class Board(LaunchInfo):
    failed_task: str | None  # The one that `cause` is about, if it is about one.
    fetched: list[str]
    missing: list[str]
    fetches: list[FetchInfo]
    tasks: list[TaskInfo]
    notes: list[Note]
    attempts: list[AttemptInfo]  # The newest ones, newest first.


def refresh_seconds(board: Board | None) -> int:
    """A huge board is costly to make, and must not keep the server busy for as long as someone watches it."""
    return 2 + (board["task_count"] // 2500 if board else 0)


def by_concern(board: Board) -> list[TaskInfo]:
    """The task that failed first, the others that failed, those that hold things up, then the rest."""
    concern = {"failed": 0, "lost": 0, "missing": 1, "joined": 2}
    return sorted(
        board["tasks"], key=lambda task: (task["task"] != board["failed_task"], concern.get(task["state"], 3))
    )
