"""A record's history, and the ways back."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from clusterbook.api_types.common import LATEST, Page
from clusterbook.api_types.records import Blame, Diff, HistoryItem
from clusterbook.server import headers
from clusterbook.server.access import needs
from clusterbook.server.api.description import problems
from clusterbook.server.api.large_bodies import large_json
from clusterbook.server.api.parameters import Note, Paged, Parameters, Ref
from clusterbook.server.api.records import SAVED, IfMatch, saved_response
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey, run_expensive
from clusterbook.store.definitions import history, saves

router = APIRouter()


class RefQuery(Parameters):
    ref: Ref = LATEST


class DiffQuery(RefQuery):
    base: str | None = Field(None, description="A ref. Left out: the version before `ref`.")


class RollbackQuery(Parameters):
    ref: Ref
    message: Note = ""


@router.get("/{name}/versions")
@needs("reader")
def list_versions(key: RecordKey, query: Paged, database: Db, caller: CurrentCaller) -> Page[HistoryItem]:
    """Newest first."""
    return history.timeline(database, caller, key, query.window)


@router.get("/{name}/diff", response_model=Diff)
@needs("reader")
async def diff(
    key: RecordKey,
    query: Annotated[DiffQuery, Query()],
    request: Request,
    database: Db,
    caller: CurrentCaller,
) -> Response:
    """What changed from `base` to `ref`, by job name and task index."""
    return await large_json(request, lambda: history.compare(database, caller, key, query.base, query.ref))


@router.get("/{name}/blame", response_model=Blame)
@needs("reader")
async def blame(
    key: RecordKey, query: Annotated[RefQuery, Query()], request: Request, database: Db, caller: CurrentCaller
) -> Response:
    """For each value, the version, author and time that last set it."""
    return await large_json(request, lambda: history.blame(database, caller, key, query.ref))


@router.post(
    "/{name}/rollback", responses={200: SAVED, 201: {**SAVED, "description": "Restored."}, **problems(412)}
)
@needs("editor")
async def rollback(
    key: RecordKey,
    query: Annotated[RollbackQuery, Query()],
    request: Request,
    database: Db,
    caller: CurrentCaller,
    if_match: IfMatch = None,
) -> Response:
    """Makes a new version equal to `ref`."""

    def roll_back() -> Response:
        saved = saves.rollback(
            database,
            caller,
            key,
            query.ref,
            seen_stamps=headers.if_match_stamps(if_match),
            message=query.message,
        )
        return saved_response(request, saved, labels_behind=history.labels_left_behind(database, caller, key))

    return await run_expensive(request, roll_back)
