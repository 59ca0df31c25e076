"""The API's reference, drawn from its OpenAPI description. Swagger UI would need another host."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from clusterbook.errors import ClusterbookError
from clusterbook.server.access import identify, needs
from clusterbook.server.pages.shared.rendering import render

router = APIRouter()


@router.get("/docs")
@needs("anyone")
async def reference_page(request: Request) -> Response:
    with suppress(ClusterbookError):  # The page is open, and the caller only decides which menu shows.
        await identify(request)
    description = await run_in_threadpool(request.app.openapi)
    groups: dict[str, list[tuple[str, str, Any]]] = defaultdict(list)
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            groups[operation.get("tags", ["operations"])[0]].append((method.upper(), path, operation))
    schemas = description["components"]["schemas"]
    return render(request, "reference.html", groups=groups, schemas=schemas, type_of=_type_of)


def _type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " | ".join(map(_type_of, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    return str(schema.get("type", "any"))
