"""Tokens."""

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from clusterbook.api_types.access import Identity, NewToken, TokenInfo
from clusterbook.api_types.common import Page, Role
from clusterbook.server.access import needs
from clusterbook.server.api.description import body_of, problems
from clusterbook.server.api.parameters import NoParameters, Paged, Parameters, json_body
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.store.callers import tokens

router = APIRouter()


class TokenBody(Parameters):
    name: str = Field(description="Shown as the author of what it saves.")
    role: Role
    scope: str | None = Field(None, description="A glob over record names, with * and ?.")
    expires_in: float | None = Field(None, strict=True, description="Seconds from now.")


@router.get("/whoami")
@needs("reader")
async def whoami(_: NoParameters, caller: CurrentCaller) -> Identity:
    """The token or the person that made this request."""
    return {"name": caller.name, "role": caller.role, "scope": caller.scope}


@router.post("/tokens", status_code=201, responses=problems(409), openapi_extra=body_of(TokenBody))
@needs("admin")
async def create_token(
    _: NoParameters, request: Request, response: Response, database: Db, caller: CurrentCaller
) -> NewToken:
    """The token is shown this once."""
    body = await json_body(request, TokenBody)
    response.headers["Cache-Control"] = "no-store"
    return await run_in_threadpool(
        tokens.create, database, caller, body.name, body.role, body.scope, body.expires_in
    )


@router.get("/tokens")
@needs("reader")
def list_tokens(query: Paged, database: Db, caller: CurrentCaller) -> Page[TokenInfo]:
    """By name. An admin sees all of them, and any other person their own."""
    return tokens.listing(database, caller, query.window)


@router.delete("/tokens/{name}", status_code=204, responses=problems(409))
@needs("reader")
def revoke_token(name: str, _: NoParameters, database: Db, caller: CurrentCaller) -> None:
    """From the next request on, on every replica. It takes an admin, or the person whose token it is."""
    tokens.revoke(database, caller, name)
