"""The boot fetch, and the launches that it pins."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from clusterbook.api_types.common import Page
from clusterbook.api_types.forms import TaskForm
from clusterbook.api_types.launches import Board, LaunchInfo
from clusterbook.server.access import needs
from clusterbook.server.api import roll_call
from clusterbook.server.api.description import DELIVERY, problems
from clusterbook.server.api.large_bodies import large_json
from clusterbook.server.api.parameters import NoParameters, Number, PageQuery, Position, ReadQuery
from clusterbook.server.boot.delivery import Wanted
from clusterbook.server.dependencies import CurrentCaller, Db, Deliveries, RecordKey
from clusterbook.store.launching import boards, launch_lists, launches
from clusterbook.store.names import Key
from clusterbook.wire.roster import Selector

router = APIRouter()
router.include_router(roll_call.router)


class TaskQuery(ReadQuery):
    replica: Number = Field(0, description="Which of a task's comma-separated addresses this process is.")
    form: TaskForm = Field("protobuf", alias="as")

    def wanted(self, key: Key, job: str | None, number: int) -> Wanted:
        task = Selector(job, number, self.replica, self.launcher_size())
        return Wanted(key, self.ref, self.launch, self.wait, task, self.form)

    def launcher_size(self) -> int | None:
        return None


class RankQuery(TaskQuery):
    size: Number | None = Field(
        None, description="How many tasks the launcher started. It must be the cluster's count."
    )

    def launcher_size(self) -> int | None:
        return self.size


class LaunchesQuery(PageQuery):
    version: Number | None = Field(None, description="Only those that ran this version.")
    id: str | None = Field(None, description="Only this one, which costs less than its board.")


@router.get("/{name}/tasks/{job}/{index}", responses=DELIVERY | problems(409))
@needs("reader")
async def get_task(
    key: RecordKey,
    job: str,
    index: Position,
    query: Annotated[TaskQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """The boot fetch: that task's ServerDef, in canonical bytes."""
    return await delivery.answer(query.wanted(key, job, index), request)


@router.get("/{name}/ranks/{rank}", responses=DELIVERY | problems(409))
@needs("reader")
async def get_rank(
    key: RecordKey,
    rank: Position,
    query: Annotated[RankQuery, Query()],
    request: Request,
    delivery: Deliveries,
) -> Response:
    """The same for a scheduler's flat rank: chief, master, worker, ps, then the other jobs by name."""
    return await delivery.answer(query.wanted(key, None, rank), request)


@router.get("/{name}/launches")
@needs("reader")
def list_launches(
    key: RecordKey, query: Annotated[LaunchesQuery, Query()], database: Db, caller: CurrentCaller
) -> Page[LaunchInfo]:
    """Newest first."""
    return launch_lists.listing(database, caller, key, query.window, query.version, query.id)


@router.get("/{name}/launches/{id}", response_model=Board)
@needs("reader")
async def get_launch(
    key: RecordKey, id: str, _: NoParameters, request: Request, database: Db, caller: CurrentCaller
) -> Response:
    """Its state, its first failure, and each task. Plain fetches show within 2 seconds."""
    return await large_json(request, lambda: boards.board(database, caller, key, id))


@router.delete("/{name}/launches/{id}", status_code=204)
@needs("editor")
def delete_launch(key: RecordKey, id: str, _: NoParameters, database: Db, caller: CurrentCaller) -> None:
    """Removes the launch and its board. Its id can never be used again."""
    launches.remove(database, caller, key, id)
