"""Applying manifests."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from clusterbook.api_types.applies import Applied
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of, problems
from clusterbook.server.api.large_bodies import large_body, large_json
from clusterbook.server.api.parameters import Note, Parameters
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store.manifests import applies

router = APIRouter()


class ApplyQuery(Parameters):
    message: Note = ""
    force: bool = Field(False, description="Also undo what people set by other means.")
    dry_run: bool = Field(False, description="Store nothing. A reader may do this.")


class ApplyBody(Parameters):
    files: dict[str, str] = Field(min_length=1, description="The text of each file, by its name.")


@router.post("/apply", response_model=Applied, responses=problems(409), openapi_extra=body_of(ApplyBody))
@needs("reader")
async def apply(
    query: Annotated[ApplyQuery, Query()], request: Request, database: Db, caller: CurrentCaller
) -> Response:
    """Makes the server hold what the manifests describe, or changes nothing. It needs an editor."""
    caller.require("reader" if query.dry_run else "editor")
    body = await large_body(request, ApplyBody)
    files = ((name, text.encode()) for name, text in body.files.items())
    return await large_json(
        request,
        lambda: applies.apply(
            database, caller, files, message=query.message, force=query.force, dry_run=query.dry_run
        ),
    )
