"""The tables. Rows are keyed by their names, so an export means the same in any database."""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import JSON, BigInteger, Index, String
from sqlmodel import Field, SQLModel

from clusterbook.api_types.records import stamp

# PostgreSQL would otherwise sort by its locale, and SQLite by bytes.
Sorted: Any = String().with_variant(String(collation="C"), "postgresql")


def now(plus_seconds: float = 0) -> str:
    return timestamp(datetime.now(UTC) + timedelta(seconds=plus_seconds))


def timestamp(moment: datetime) -> str:
    """Times are kept as RFC 3339 text of one width, which sorts, hashes and travels without change."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class Record(SQLModel, table=True):
    __tablename__ = "records"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    newest: int
    archived: bool = False


class Version(SQLModel, table=True):
    __tablename__ = "versions"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    number: int = Field(primary_key=True)
    sha256: str
    author: str
    message: str
    created_at: str
    strategy: str | None = None
    profile_name: str | None = None
    profile_version: int | None = None
    task_count: int
    summary: list[str] = Field(sa_type=JSON)
    findings: list[Any] = Field(sa_type=JSON)

    @property
    def stamp(self) -> str:
        return stamp(self.number, self.sha256)

    @property
    def profile(self) -> str | None:
        return self.profile_name and f"{self.profile_name}@{self.profile_version}"


class Content(SQLModel, table=True):
    """A version's large parts, apart so that lists never read them. Both are compressed with zlib."""

    __tablename__ = "contents"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    number: int = Field(primary_key=True)
    changed_paths: bytes
    body: bytes


class Label(SQLModel, table=True):
    __tablename__ = "labels"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    label: str = Field(primary_key=True, sa_type=Sorted)
    version: int


class Launch(SQLModel, table=True):
    __tablename__ = "launches"
    __table_args__ = (
        Index("launches_by_time", "name", "created_at"),
        Index("launches_by_version", "name", "version", "created_at"),
        Index("launches_by_last_fetch", "pruned", "last_fetch_at"),
    )

    name: str = Field(primary_key=True, sa_type=Sorted)
    id: str = Field(primary_key=True, sa_type=Sorted)
    version: int
    created_at: str = Field(sa_type=Sorted)
    created_by: str
    last_fetch_at: str = Field(sa_type=Sorted)
    pruned: bool = False


class BoardPart(SQLModel, table=True):
    """The fetches of a run of ranks: a row for each task would cost more than the fetch itself."""

    __tablename__ = "board_parts"

    name: str = Field(primary_key=True, sa_type=Sorted)
    launch: str = Field(primary_key=True, sa_type=Sorted)
    part: int = Field(primary_key=True)
    count: int
    fetches: dict[str, Any] = Field(sa_type=JSON)  # rank: [milliseconds since 1970, address]


class Token(SQLModel, table=True):
    __tablename__ = "tokens"

    name: str = Field(primary_key=True, sa_type=Sorted)
    hash: str = Field(unique=True)
    role: str
    scope: str | None = None
    created_at: str
    expires_at: str | None = None


class SignIn(SQLModel, table=True):
    """A browser's session, or a link that can be traded for one."""

    __tablename__ = "sign_ins"

    hash: str = Field(primary_key=True)
    token_hash: str
    is_link: bool
    expires_at: str = Field(sa_type=Sorted)


class AuditEntry(SQLModel, table=True):
    __tablename__ = "audit"
    __table_args__ = (
        Index("audit_by_record", "record", "sequence"),
        Index("audit_by_actor", "actor", "sequence"),
        Index("audit_by_action", "action", "sequence"),
        Index("audit_by_time", "time", "sequence"),
    )

    sequence: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    time: str = Field(sa_type=Sorted)
    actor: str
    address: str
    action: str
    kind: str
    record: str
    version: int | None = None
    detail: dict[str, Any] = Field(sa_type=JSON)
    previous_hash: str
    hash: str


class Head(SQLModel, table=True):
    """One row: the audit log's last entry. Every change moves it, which tells each process what is stale."""

    __tablename__ = "head"

    id: int = Field(default=1, primary_key=True, sa_column_kwargs={"autoincrement": False})
    sequence: int = Field(sa_type=BigInteger)
    hash: str
    time: str
