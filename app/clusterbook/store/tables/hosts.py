"""Where each host is used. store/machines/host_index.py says how it is kept."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from clusterbook.store.tables.columns import Sorted


class HostBucket(SQLModel, table=True):
    """The tasks of one version whose hosts fall in one bucket."""

    __tablename__ = "host_index"
    __table_args__ = (Index("host_index_by_version", "name", "version"), {"sqlite_with_rowid": False})

    bucket: int = Field(primary_key=True)
    name: str = Field(primary_key=True, sa_type=Sorted)
    version: int = Field(primary_key=True)
    uses: str  # For each address: a line break, then its host, its task and itself, with tabs between.
