"""The audit log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from clusterbook.api_types.audit import AuditItem
from clusterbook.api_types.common import Page
from clusterbook.server.access import needs
from clusterbook.server.api.parameters import PageQuery
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store.audit_log import audit_search
from clusterbook.store.audit_log.actions import ACTIONS, SUBJECTS

router = APIRouter()


class AuditQuery(PageQuery):
    record: str = ""
    kind: str = Field("", description=f"What `record` names: one of {', '.join(SUBJECTS)}.")
    actor: str = ""
    action: str = Field("", description=f"One of {', '.join(ACTIONS)}.")
    since: str = Field("", description="An ISO 8601 date or time, in UTC unless it has an offset.")
    until: str = Field("", description="The same. A date means the end of that day.")


@router.get("/audit")
@needs("reader")
def list_audit(query: Annotated[AuditQuery, Query()], database: Db, caller: CurrentCaller) -> Page[AuditItem]:
    """Newest first."""
    wanted = audit_search.Filter(**query.model_dump(exclude={"limit", "cursor"}))
    return audit_search.entries(database, caller, wanted, query.window)
