"""Takes what every starting task sends straight to its route's function, past FastAPI's costly routing.

It stands behind the Gate and only parses, with the routes' own query models. The functions check the token.
Whatever looks unusual goes the ordinary way instead.
"""

import re
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from clusterbook.errors import ClusterbookError
from clusterbook.launch_ids import LAUNCH_ID
from clusterbook.server.api import boot, roll_call
from clusterbook.server.api.parameters import Parameters
from clusterbook.server.paths import API
from clusterbook.store.names import NAME, Key

_SEAT_PATH = re.compile(
    rf"{API}/clusters/({NAME})(?:/launches/({LAUNCH_ID}))?/(?:tasks/([^/]+)|ranks)/([0-9]{{1,9}})(/reports)?"
)


class _Shape(NamedTuple):
    method: str
    has_launch: bool
    has_job: bool
    is_report: bool = False


# Each function takes the key, the path's other parts in their order, the query, the request and the Delivery.
_ROUTES: dict[tuple[str, bool, bool, bool], tuple[Callable[..., Awaitable[Response]], type[Parameters]]] = {
    _Shape("GET", has_launch=False, has_job=True): (boot.get_task, boot.TaskQuery),
    _Shape("GET", has_launch=False, has_job=False): (boot.get_rank, boot.RankQuery),
    _Shape("GET", has_launch=True, has_job=True): (roll_call.place_task, roll_call.PlaceQuery),
    _Shape("GET", has_launch=True, has_job=False): (roll_call.place_rank, roll_call.PlaceQuery),
    _Shape("PUT", has_launch=True, has_job=True): (roll_call.join_task, roll_call.JoinQuery),
    _Shape("PUT", has_launch=True, has_job=False): (roll_call.join_rank, roll_call.JoinQuery),
    _Shape("POST", has_launch=True, has_job=True, is_report=True): (
        roll_call.report_task,
        roll_call.ReportQuery,
    ),
}


class BootShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = route_for(scope) if scope["type"] == "http" else None
        if found is None:
            await self.app(scope, receive, send)
            return
        scope["endpoint"], arguments = found
        response = await scope["endpoint"](*arguments, Request(scope, receive), scope["state"]["delivery"])
        await response(scope, receive, send)


def route_for(scope: Scope) -> tuple[Callable[..., Awaitable[Response]], list[Any]] | None:
    """The function and its first arguments, if the request can take the short cut."""
    path = _SEAT_PATH.fullmatch(scope["path"], len(scope["root_path"]))
    if path is None:
        return None
    name, launch, job, number, reports = path.groups()
    route = _ROUTES.get((scope["method"], launch is not None, job is not None, reports is not None))
    if route is None:
        return None
    endpoint, query_model = route
    parsed = _parse(name, query_model, scope["query_string"])
    if parsed is None:
        return None
    key, query = parsed
    return endpoint, [key, *filter(None, (launch, job)), int(number), query]


@lru_cache(maxsize=256)
def _parse(name: str, model: type[Parameters], query: bytes) -> tuple[Key, Parameters] | None:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(dict(pairs)) < len(pairs):
        return None
    try:
        return Key("clusters", name), model.model_validate(dict(pairs))
    except (ValidationError, ClusterbookError):
        return None
