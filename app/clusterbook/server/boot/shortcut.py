"""Takes a well-formed boot fetch straight to Delivery, past the framework, which costs more than the fetch.

Only parsing happens here, by the route's own query model. Whatever looks unusual goes to the route instead.
"""

import re
import time
from functools import lru_cache
from urllib.parse import parse_qsl

from fastapi import FastAPI
from pydantic import ValidationError
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from clusterbook.errors import ClusterbookError
from clusterbook.server import metrics
from clusterbook.server.api.boot import RankQuery, TaskQuery
from clusterbook.server.boot.delivery import Wanted
from clusterbook.server.dependencies import API
from clusterbook.server.gate import log_request
from clusterbook.server.problems import problem
from clusterbook.store.names import NAME, Key

_BOOT_PATH = re.compile(rf"{API}/clusters/({NAME})/(?:tasks/([^/]+)|ranks)/([0-9]{{1,9}})")


class BootShortcut:
    def __init__(self, app: FastAPI) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wanted = _boot_fetch(scope)
        if wanted is None or wanted.task is None:
            return await self.app(scope, receive, send)
        started = time.perf_counter()
        reply: Response
        try:
            reply = await self.app.state.delivery.answer(wanted, scope, receive)
        except ClusterbookError as error:
            reply = problem(error)
            log_request(scope, error.status, time.perf_counter() - started)
        await reply(scope, receive, send)
        route = "get_task" if wanted.task.job else "get_rank"
        metrics.observe(
            "GET", route, reply.status_code, None if wanted.wait else time.perf_counter() - started
        )
        return None


def _boot_fetch(scope: Scope) -> Wanted | None:
    if scope.get("method") != "GET" or not (
        path := _BOOT_PATH.fullmatch(scope["path"], len(scope["root_path"]))
    ):
        return None
    name, job, number = path.groups()
    parsed = _parse(name, job is None, scope["query_string"])
    return parsed and parsed[1].wanted(parsed[0], job, int(number))


@lru_cache(maxsize=256)
def _parse(name: str, by_rank: bool, query: bytes) -> tuple[Key, TaskQuery] | None:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(dict(pairs)) < len(pairs):
        return None
    try:
        return Key("clusters", name), (RankQuery if by_rank else TaskQuery).model_validate(dict(pairs))
    except (ValidationError, ClusterbookError):
        return None
