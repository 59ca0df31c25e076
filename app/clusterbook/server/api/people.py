"""People who sign in through OpenID Connect."""

from typing import Annotated

from fastapi import APIRouter, Path

from clusterbook.api_types.access import PersonInfo
from clusterbook.api_types.common import Page
from clusterbook.server.access import needs
from clusterbook.server.api.parameters import NoParameters, Paged
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store.callers import people

router = APIRouter()
NameOrId = Annotated[str, Path(description="Their name, which is usually their address, or their id.")]


@router.get("/people")
@needs("admin")
def list_people(query: Paged, database: Db, caller: CurrentCaller) -> Page[PersonInfo]:
    """Everyone who has signed in, by name."""
    return people.listing(database, caller, query.window)


@router.post("/people/{person}/shut-out")
@needs("admin")
def shut_out(person: NameOrId, _: NoParameters, database: Db, caller: CurrentCaller) -> PersonInfo:
    """Ends their sign-ins, their tokens and their waiting requests, at once and on every replica."""
    return people.shut_out(database, caller, person)


@router.post("/people/{person}/let-in")
@needs("admin")
def let_in(person: NameOrId, _: NoParameters, database: Db, caller: CurrentCaller) -> PersonInfo:
    """Lets someone who was shut out sign in again."""
    return people.let_in(database, caller, person)
