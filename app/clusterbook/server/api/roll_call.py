"""The roll call that a launch's tasks hold before any program starts."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, TypeAdapter

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.launches import Place, Standing
from clusterbook.server.access import needs
from clusterbook.server.api.description import DELIVERY, Responses, problems
from clusterbook.server.api.parameters import MAX_WAIT, Number, Parameters, Position, Ref
from clusterbook.server.boot import bodies, roll_call
from clusterbook.server.boot.roll_call import Claim
from clusterbook.server.dependencies import Deliveries, RecordKey
from clusterbook.store.names import Key
from clusterbook.wire.roster import Selector

router = APIRouter(prefix="/{name}/launches/{id}")

Wait = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False, description=f"Seconds to wait for the others, {MAX_WAIT} at most."),
]
Replica = Annotated[Number, Field(description="Which of a task's comma-separated addresses this process is.")]


class SeatQuery(Parameters):
    ref: Ref = LATEST
    replica: Replica = 0
    size: Number | None = Field(None, description="How many tasks the launcher started, in all jobs.")
    job_size: Number | None = Field(None, description="With a job: how many of its tasks were started.")
    guessed: bool = Field(False, description="The launch id was guessed, so an earlier run may have had it.")

    def claim(self, key: Key, launch: str, job: str | None, number: int, wait: float = 0) -> Claim:
        selector = Selector(job, number, self.replica, self.size, self.job_size)
        return Claim(key, launch, self.ref, selector, min(wait, MAX_WAIT), self.guessed)


class PlaceQuery(SeatQuery):
    pin: bool = Field(True, description="With false, a launch that is new stays unpinned.")


class JoinQuery(SeatQuery):
    wait: Wait = 0


class ReportQuery(Parameters):
    replica: Replica = 0
    wait: Wait = 0

    def claim(self, key: Key, launch: str, job: str, index: int) -> Claim:
        return Claim(key, launch, LATEST, Selector(job, index, self.replica), min(self.wait, MAX_WAIT))


def _body(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """The schema with its one nested type written in place, since OpenAPI keeps definitions elsewhere."""
    schema = adapter.json_schema()
    for name, nested in schema.pop("$defs", {}).items():
        schema["properties"][name.lower()] = nested
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


_WAITING: Responses = {202: {"description": "`wait` ran out. Send the same again.", "model": Standing}}
_JOINED: Responses = {200: DELIVERY[200]} | _WAITING | problems(409)


@router.get("/tasks/{job}/{index}", response_model=Place, responses=problems(409))
@needs("reader")
async def place_task(
    key: RecordKey,
    id: str,
    job: str,
    index: Position,
    query: Annotated[PlaceQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """What a task must know before it binds a port. It pins the version, and does not join."""
    return await roll_call.place(delivery, query.claim(key, id, job, index), request, query.pin)


@router.get("/ranks/{rank}", response_model=Place, responses=problems(409))
@needs("reader")
async def place_rank(
    key: RecordKey,
    id: str,
    rank: Position,
    query: Annotated[PlaceQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """The same for a scheduler's flat rank."""
    return await roll_call.place(delivery, query.claim(key, id, None, rank), request, query.pin)


@router.put("/tasks/{job}/{index}", responses=_JOINED, openapi_extra=_body(bodies.JOIN))
@needs("reader")
async def join_task(
    key: RecordKey,
    id: str,
    job: str,
    index: Position,
    query: Annotated[JoinQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """Joins the roll call. Once all have joined, the answer is the task's ServerDef."""
    return await roll_call.join(delivery, query.claim(key, id, job, index, query.wait), request)


@router.put("/ranks/{rank}", responses=_JOINED, openapi_extra=_body(bodies.JOIN))
@needs("reader")
async def join_rank(
    key: RecordKey,
    id: str,
    rank: Position,
    query: Annotated[JoinQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """The same for a scheduler's flat rank."""
    return await roll_call.join(delivery, query.claim(key, id, None, rank, query.wait), request)


@router.post(
    "/tasks/{job}/{index}/reports",
    response_model=Standing,
    responses=_WAITING | problems(409),
    openapi_extra=_body(bodies.REPORT),
)
@needs("reader")
async def report_task(
    key: RecordKey,
    id: str,
    job: str,
    index: Position,
    query: Annotated[ReportQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """A member says how it is doing. Before the start, 200 is the word to start its program."""
    return await roll_call.report(delivery, query.claim(key, id, job, index), request)
