"""The page of people, for admins."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared.posts import Posted
from clusterbook.server.pages.shared.rendering import notice, redirect, render
from clusterbook.store.callers import people
from clusterbook.store.paging import Window

SHUT_OUT = notice("shut-out", "They are shut out, and their sign-ins and their own tokens have ended.")
LET_IN = notice("let-in", "They can sign in again.")

router = APIRouter()


@router.get("/people")
@needs("admin")
def people_page(request: Request, database: Db, caller: CurrentCaller, cursor: str = "") -> Response:
    return render(request, "people.html", page=people.listing(database, caller, Window(cursor=cursor)))


@router.post("/people")
@needs("admin")
def change_person(request: Request, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    if "shut_out" in fields:
        people.shut_out(database, caller, fields["shut_out"])
        return redirect(request, "/people", done=SHUT_OUT)
    people.let_in(database, caller, fields.get("let_in", ""))
    return redirect(request, "/people", done=LET_IN)
