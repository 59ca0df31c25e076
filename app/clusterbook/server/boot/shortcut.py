"""Takes a well-formed boot fetch straight to Delivery, because FastAPI's routing costs more than the fetch.

It stands behind the Gate and only parses, with the route's own query model. Delivery checks the token.
Whatever looks unusual goes to the route instead.
"""

import re
from functools import lru_cache
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from clusterbook.errors import ClusterbookError
from clusterbook.server.api.boot import RankQuery, TaskQuery, get_rank, get_task
from clusterbook.server.boot.delivery import Wanted
from clusterbook.server.paths import API
from clusterbook.store.names import NAME, Key

_BOOT_PATH = re.compile(rf"{API}/clusters/({NAME})/(?:tasks/([^/]+)|ranks)/([0-9]{{1,9}})")


class BootShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wanted = _boot_fetch(scope)
        if wanted is None or wanted.task is None:
            await self.app(scope, receive, send)
            return
        scope["endpoint"] = get_task if wanted.task.job else get_rank
        reply = await scope["app"].state.delivery.answer(wanted, Request(scope, receive))
        await reply(scope, receive, send)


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
