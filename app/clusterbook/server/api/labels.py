"""Moving and removing labels."""

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.records import LabelInfo
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of
from clusterbook.server.api.parameters import NoParameters, Parameters, json_body
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.store import labels
from clusterbook.store.names import LARGEST_NUMBER

router = APIRouter()


class LabelBody(Parameters):
    version: int = Field(strict=True, ge=0, le=LARGEST_NUMBER)


@router.put("/{name}/labels/{label}", openapi_extra=body_of(LabelBody))
@needs("editor")
async def set_label(
    key: RecordKey, label: str, _: NoParameters, request: Request, database: Db, caller: CurrentCaller
) -> LabelInfo:
    """Makes or moves a label."""
    caller.require("editor", key)
    body = await json_body(request, LabelBody)
    number = await run_in_threadpool(labels.set_label, database, caller, key, label, str(body.version))
    return {"label": label, "version": number}


@router.delete("/{name}/labels/{label}", status_code=204)
@needs("editor")
def remove_label(key: RecordKey, label: str, _: NoParameters, database: Db, caller: CurrentCaller) -> None:
    """Removes a label."""
    labels.remove_label(database, caller, key, label)
