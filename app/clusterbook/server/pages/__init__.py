"""The dashboard."""

from fastapi import FastAPI, Request
from starlette.responses import Response

from clusterbook.errors import ClusterbookError
from clusterbook.server.problems import problem

COOKIE = "clusterbook_session"


def install(app: FastAPI) -> None:
    pass


def refuse_cross_site(request: Request) -> None:
    pass


async def error_page(request: Request, error: ClusterbookError) -> Response:
    return problem(error)
