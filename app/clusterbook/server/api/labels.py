"""Moving and removing labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.records import LabelInfo
from clusterbook.server import headers
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of, problems
from clusterbook.server.api.parameters import NoParameters, Number, Parameters, json_body
from clusterbook.server.api.records import IfMatch
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.store.definitions import labels
from clusterbook.store.names import LARGEST_NUMBER

router = APIRouter()

VersionNumber = Annotated[int, Field(strict=True, ge=0, le=LARGEST_NUMBER)]


class LabelTarget(Parameters):
    version: VersionNumber
    expected: VersionNumber | None = Field(
        None, description="The version that the label must name now, or null if it must not be set yet."
    )

    @property
    def expectation(self) -> labels.Expected:
        return self.expected if "expected" in self.model_fields_set else "any"


class LabelBody(LabelTarget):
    override: str | None = Field(
        None, description="An admin's reason to move a protected label with no review."
    )


class RemovalQuery(Parameters):
    expected: Number | None = Field(None, description="The version that the label must name now.")


@router.put("/{name}/labels/{label}", responses=problems(412), openapi_extra=body_of(LabelBody))
@needs("editor")
async def set_label(
    key: RecordKey,
    label: str,
    _: NoParameters,
    request: Request,
    database: Db,
    caller: CurrentCaller,
    if_match: IfMatch = None,
) -> LabelInfo:
    """Makes or moves a label."""
    caller.require("editor", key)
    body = await json_body(request, LabelBody)
    number = await run_in_threadpool(
        labels.set_label,
        database,
        caller,
        key,
        label,
        str(body.version),
        expected=body.expectation,
        override=body.override,
        seen_stamps=headers.if_match_stamps(if_match),
    )
    return {"label": label, "version": number}


@router.delete("/{name}/labels/{label}", status_code=204, responses=problems(412))
@needs("editor")
def remove_label(
    key: RecordKey,
    label: str,
    query: Annotated[RemovalQuery, Query()],
    database: Db,
    caller: CurrentCaller,
    if_match: IfMatch = None,
) -> None:
    """Removes a label."""
    expected: labels.Expected = "any" if query.expected is None else query.expected
    seen_stamps = headers.if_match_stamps(if_match)
    labels.remove_label(database, caller, key, label, expected=expected, seen_stamps=seen_stamps)
