"""What `apply` last left each record at."""

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class LastApply(SQLModel, table=True):
    """Whatever differs from this now was set by other means."""

    __tablename__ = "last_applies"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    version: int
    labels: dict[str, int] = Field(sa_type=JSON)
    # The open requests for its protected labels. Approving one of them is not a change by other means.
    requests: list[int] = Field(sa_type=JSON)
