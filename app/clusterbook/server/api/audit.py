"""The audit log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import Page
from clusterbook.server.access import needs
from clusterbook.server.api.parameters import PageQuery
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store import audit

router = APIRouter()


class AuditQuery(PageQuery):
    record: str = ""
    actor: str = ""
    action: str = Field("", description=f"One of {', '.join(audit.ACTIONS)}.")
    since: str = Field("", description="An ISO 8601 date or time, in UTC unless it has an offset.")


@router.get("/audit")
@needs("reader")
def list_audit(query: Annotated[AuditQuery, Query()], database: Db, caller: CurrentCaller) -> Page[AuditItem]:
    """Newest first."""
    return audit.entries(database, caller, query.window, query.record, query.actor, query.action, query.since)
