"""Conversion between forms, which stores nothing."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from clusterbook.api_types.forms import MessageName, OutputForm
from clusterbook.definition import importers
from clusterbook.server.access import needs
from clusterbook.server.api.description import ANY_FORM, FILE_BODY
from clusterbook.server.api.parameters import InputQuery
from clusterbook.server.dependencies import run_expensive
from clusterbook.wire.formats import MEDIA_TYPES

router = APIRouter()


class ConvertQuery(InputQuery):
    target: OutputForm = Field("protobuf", alias="as")
    chunk: int = Field(0, description="With from=raw: bytes a chunk. 0 is 4096, and -1 is one chunk.")


@router.post("/convert/{message}", responses={200: {"content": ANY_FORM}}, openapi_extra=FILE_BODY)
@needs("reader")
async def convert(
    message: MessageName, query: Annotated[ConvertQuery, Query()], request: Request
) -> Response:
    """JSON in and canonical bytes out, unless told otherwise. Checks the schema only."""
    data = await request.body()
    converted = await run_expensive(
        request, importers.convert, message, data, query.form(request), query.target, query.chunk
    )
    return Response(converted, media_type=MEDIA_TYPES[query.target])
