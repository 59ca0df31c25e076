"""Protected labels, and the requests to move them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.common import Page
from clusterbook.api_types.reviews import ProtectionInfo, RequestInfo, RequestState
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of, problems
from clusterbook.server.api.labels import LabelTarget
from clusterbook.server.api.parameters import (
    NoParameters,
    Note,
    Paged,
    PageQuery,
    Parameters,
    Position,
    json_body,
)
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.store.definitions import protections, reviews

router = APIRouter()
record_router = APIRouter(prefix="/{name}/requests")


class ProtectionBody(Parameters):
    label: str
    scope: str | None = Field(None, description="A glob over record names. Left out: all records.")


class RequestBody(LabelTarget):
    label: str
    message: Note = ""


class RequestsQuery(PageQuery):
    state: RequestState | None = None


class ReplyBody(Parameters):
    message: Note = ""


async def _reply(request: Request) -> str:
    return (await json_body(request, ReplyBody)).message if await request.body() else ""


Reply = Annotated[str, Depends(_reply)]
_DECISION = {"requestBody": body_of(ReplyBody)["requestBody"] | {"required": False}}


@router.post("/protections", status_code=201, openapi_extra=body_of(ProtectionBody))
@needs("admin")
async def protect(_: NoParameters, request: Request, database: Db, caller: CurrentCaller) -> ProtectionInfo:
    """From now on, moving that label takes a request that another editor approves."""
    body = await json_body(request, ProtectionBody)
    return await run_in_threadpool(protections.protect, database, caller, body.label, body.scope)


@router.get("/protections")
@needs("admin")
def list_protections(query: Paged, database: Db, caller: CurrentCaller) -> Page[ProtectionInfo]:
    """By label."""
    return protections.listing(database, caller, query.window)


@router.delete("/protections/{protection}", status_code=204)
@needs("admin")
def unprotect(protection: str, _: NoParameters, database: Db, caller: CurrentCaller) -> None:
    """Takes a protection's `id`. Any editor may then move the label."""
    protections.unprotect(database, caller, protection)


@router.get("/requests")
@needs("reader")
def list_all_requests(
    query: Annotated[RequestsQuery, Query()], database: Db, caller: CurrentCaller
) -> Page[RequestInfo]:
    """Those of every record that the token may read, newest first."""
    return reviews.listing(database, caller, None, query.state, query.window)


@record_router.post("", status_code=201, responses=problems(409, 412), openapi_extra=body_of(RequestBody))
@needs("editor")
async def open_request(
    key: RecordKey, _: NoParameters, request: Request, database: Db, caller: CurrentCaller
) -> RequestInfo:
    """Asks to move a label. If the same move is waiting already, the answer is that request."""
    caller.require("editor", key)
    body = await json_body(request, RequestBody)
    return await run_in_threadpool(
        reviews.open_request,
        database,
        caller,
        key,
        body.label,
        str(body.version),
        body.message,
        body.expectation,
    )


@record_router.get("")
@needs("reader")
def list_requests(
    key: RecordKey, query: Annotated[RequestsQuery, Query()], database: Db, caller: CurrentCaller
) -> Page[RequestInfo]:
    """Newest first."""
    return reviews.listing(database, caller, key, query.state, query.window)


@record_router.get("/{number}")
@needs("reader")
def get_request(
    key: RecordKey, number: Position, _: NoParameters, database: Db, caller: CurrentCaller
) -> RequestInfo:
    """One request, by its `id`."""
    return reviews.get(database, caller, key, number)[0]


@record_router.post("/{number}/approve", responses=problems(409), openapi_extra=_DECISION)
@needs("editor")
def approve_request(
    key: RecordKey, number: Position, _: NoParameters, reply: Reply, database: Db, caller: CurrentCaller
) -> RequestInfo:
    """Moves the label. It is 403 for whoever asked, and 409 if the label has moved since."""
    return reviews.decide(database, caller, key, number, "approve", reply)


@record_router.post("/{number}/reject", responses=problems(409), openapi_extra=_DECISION)
@needs("editor")
def reject_request(
    key: RecordKey, number: Position, _: NoParameters, reply: Reply, database: Db, caller: CurrentCaller
) -> RequestInfo:
    """Closes someone else's request, and leaves the label where it is."""
    return reviews.decide(database, caller, key, number, "reject", reply)


@record_router.post("/{number}/withdraw", responses=problems(409), openapi_extra=_DECISION)
@needs("editor")
def withdraw_request(
    key: RecordKey, number: Position, _: NoParameters, reply: Reply, database: Db, caller: CurrentCaller
) -> RequestInfo:
    """Closes your own request."""
    return reviews.decide(database, caller, key, number, "withdraw", reply)
