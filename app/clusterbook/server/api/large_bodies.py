"""JSON that may hold an item for each task or each cluster, so it is read and written off the event loop."""

from collections.abc import Callable
from typing import TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from clusterbook.server.dependencies import run_expensive
from clusterbook.server.problems import invalid_request

Model = TypeVar("Model", bound=BaseModel)


async def large_body(request: Request, model: type[Model]) -> Model:
    try:
        return await run_expensive(request, model.model_validate_json, await request.body())
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


async def large_json(request: Request, make: Callable[[], object]) -> Response:
    """Skips FastAPI's check of the answer, which would take longer than making it."""
    return Response(await run_expensive(request, lambda: to_json(make())), media_type="application/json")
