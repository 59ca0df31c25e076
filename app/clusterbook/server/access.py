"""Who a request comes from, and whether they have the role that its route declares."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.types import Scope

from clusterbook.api_types.common import Role
from clusterbook.errors import Unauthorized
from clusterbook.server import headers
from clusterbook.server.boot.caches import Caches, Snapshot
from clusterbook.server.paths import is_page
from clusterbook.store.callers import credentials, sign_ins
from clusterbook.store.callers.access import Caller
from clusterbook.store.callers.credentials import Credential

COOKIE = "clusterbook_session"

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def needs(role: Role | Literal["anyone"]) -> Callable[[Endpoint], Endpoint]:
    """Declares the least role that may use a route. "anyone" opens it to callers with no token."""

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["needed_role"] = role
        return endpoint

    return declare


async def admit(request: Request) -> None:
    """Runs before every route. One that declares no role fails here, so none is open by accident.

    The store checks the role again, and the scope, once it knows the record.
    """
    role = request.scope["endpoint"].needed_role
    if role != "anyone":
        (await identify(request)).require(role)


async def identify(request: Request, snapshot: Snapshot | None = None) -> Caller:
    """The one place where a caller is worked out. `snapshot` spares a second look at the database."""
    scope = request.scope
    # The API never takes the cookie, so no other site can make a browser call it.
    takes_cookie = is_page(scope)
    if takes_cookie and (cookie := request.cookies.get(COOKIE)):
        database, address = request.app.state.database, headers.client_address(scope)
        caller = await run_in_threadpool(sign_ins.caller_of, database, cookie, address)
        request.state.caller = caller
        return caller
    if takes_cookie and "authorization" not in request.headers:
        raise Unauthorized("Sign in to go on.")
    caller = credentials.caller_of(await token_of(scope, snapshot), headers.client_address(scope))
    scope["state"]["caller"] = caller  # This is `request.state.caller`, set at less cost.
    return caller


async def token_of(scope: Scope, snapshot: Snapshot | None) -> Credential:
    """What the request's token stands for, which stays true as long as the snapshot does."""
    caches: Caches = scope["state"]["delivery"].caches
    secret = headers.bearer(headers.by_name(scope))
    return await caches.credential(snapshot or await caches.snapshot(), secret)


def use_again(scope: Scope, credential: Credential) -> None:
    """For a token that `identify` has let in under this snapshot. It may have expired since."""
    credentials.require_unexpired(credential)
    scope["state"]["caller"] = credential.caller
