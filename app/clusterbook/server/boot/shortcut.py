"""Takes what every starting task sends straight to its route's function, past FastAPI's costly routing.

It stands behind the Gate and only parses, with the routes' own query models. The functions check the token.
Whatever looks unusual goes the ordinary way instead.
"""

import re
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import parse_qsl

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from clusterbook.definition.names import NAME
from clusterbook.errors import ClusterbookError
from clusterbook.launch_ids import LAUNCH_ID
from clusterbook.server.api import boot, roll_call
from clusterbook.server.api.parameters import Parameters
from clusterbook.server.paths import API, route_path
from clusterbook.store.names import Key

# A seat's path, up to the task's number.
_JOB_PATH = re.compile(rf"{API}/clusters/({NAME})(?:/launches/({LAUNCH_ID}))?/(?:tasks/([^/]+)|ranks)")
_MOST_DIGITS = 9


class _Shape(NamedTuple):
    method: str
    has_launch: bool
    has_job: bool
    is_report: bool = False


# It takes the key, the path's other parts in their order, the query, the request and the Delivery.
_Endpoint: TypeAlias = Callable[..., Awaitable[Response]]

_ROUTES: dict[_Shape, tuple[_Endpoint, type[Parameters]]] = {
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


class _Call(NamedTuple):
    """What the requests of one job's tasks have in common."""

    endpoint: _Endpoint
    path_parts: tuple[object, ...]
    query: Parameters


class BootShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = route_for(scope) if scope["type"] == "http" else None
        if found is None:
            await self.app(scope, receive, send)
            return
        (endpoint, path_parts, query), number = found
        scope["endpoint"] = endpoint
        request, delivery = Request(scope, receive), scope["state"]["delivery"]
        response = await endpoint(*path_parts, number, query, request, delivery)
        await response(scope, receive, send)


def route_for(scope: Scope) -> tuple[_Call, int] | None:
    """The call and the task's number, if the request can take the short cut."""
    path = route_path(scope)
    job_path, _, number = path.removesuffix("/reports").rpartition("/")
    if not (number.isascii() and number.isdigit() and len(number) <= _MOST_DIGITS):
        return None
    call = _parse(scope["method"], job_path, path.endswith("/reports"), scope["query_string"])
    return call and (call, int(number))


@lru_cache(maxsize=256)
def _parse(method: str, job_path: str, is_report: bool, query: bytes) -> _Call | None:
    parts = _JOB_PATH.fullmatch(job_path)
    if parts is None:
        return None
    name, launch, job = parts.groups()
    route = _ROUTES.get(_Shape(method, launch is not None, job is not None, is_report))
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if route is None or len(dict(pairs)) < len(pairs):
        return None
    endpoint, query_model = route
    try:
        parsed = query_model.model_validate(dict(pairs))
    except (ValidationError, ClusterbookError):
        return None
    return _Call(endpoint, (Key("clusters", name), *filter(None, (launch, job))), parsed)
