"""Finding a host, and replacing it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from clusterbook.api_types.hosts import HostUses, Replacement
from clusterbook.findings import bad_parameter
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of, problems
from clusterbook.server.api.large_bodies import large_body, large_json
from clusterbook.server.api.parameters import Note, Paged, Parameters
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store.machines import host_replacement, hosts

router = APIRouter()


class ReplaceQuery(Parameters):
    message: Note = ""
    dry_run: bool = Field(False, description="Store nothing. A reader may do this.")


class ReplaceBody(Parameters):
    new: str = Field(description="The host that takes its place.")
    clusters: list[str] = Field([], description="Only in these.")
    all: bool = Field(False, description="In every cluster in the caller's scope.")
    seen: dict[str, str] | None = Field(None, description="Each cluster's `base`, from a dry run.")


@router.get("/hosts/{host}")
@needs("reader")
def find_host(host: str, query: Paged, database: Db, caller: CurrentCaller) -> HostUses:
    """Where a newest or labelled version, or a running launch, uses the host."""
    return hosts.find(database, caller, host, query.window)


@router.post(
    "/hosts/{host}/replace",
    response_model=Replacement,
    responses=problems(412),
    openapi_extra=body_of(ReplaceBody),
)
@needs("reader")
async def replace_host(
    host: str, query: Annotated[ReplaceQuery, Query()], request: Request, database: Db, caller: CurrentCaller
) -> Response:
    """Saves a new version of each cluster that uses the host, or of none. It needs an editor."""
    caller.require("reader" if query.dry_run else "editor")
    body = await large_body(request, ReplaceBody)
    if body.all == bool(body.clusters):
        raise bad_parameter('Name the clusters in "clusters", or set "all" to true. Do one of the two.')
    return await large_json(
        request,
        lambda: host_replacement.replace(
            database,
            caller,
            host,
            body.new,
            body.clusters or None,
            seen=body.seen,
            message=query.message,
            dry_run=query.dry_run,
        ),
    )
