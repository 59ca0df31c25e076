"""What a route gets from the application and from the gate."""

from collections.abc import Callable
from typing import Annotated, ParamSpec, TypeVar, cast

import anyio
from fastapi import Depends, Request

from clusterbook.api_types.common import Kind
from clusterbook.server.boot.delivery import Delivery
from clusterbook.server.paths import API, route_path
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import Key

# A large input takes hundreds of megabytes and the interpreter's lock, so only a few are worked on at once.
EXPENSIVE_AT_ONCE = 3

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


async def run_expensive(
    request: Request, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Runs work whose cost grows with an input, in a thread, in its turn."""
    return await anyio.to_thread.run_sync(
        lambda: work(*args, **kwargs), limiter=request.app.state.expensive_work
    )


async def _database(request: Request) -> Database:
    return cast(Database, request.app.state.database)


async def _delivery(request: Request) -> Delivery:
    return cast(Delivery, request.state.delivery)


async def _caller(request: Request) -> Caller:
    return cast(Caller, request.state.caller)


async def _kind(request: Request) -> Kind:
    return "profiles" if route_path(request.scope).removeprefix(API).startswith("/profiles") else "clusters"


Db = Annotated[Database, Depends(_database)]
Deliveries = Annotated[Delivery, Depends(_delivery)]
CurrentCaller = Annotated[Caller, Depends(_caller)]
RecordKind = Annotated[Kind, Depends(_kind)]


async def _key(kind: RecordKind, name: str) -> Key:
    return Key(kind, name)


RecordKey = Annotated[Key, Depends(_key)]
