"""Converts and inspects a pasted or uploaded message. Nothing is stored."""

import hashlib
from typing import Any, get_args

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import Finding
from clusterbook.api_types.forms import InputForm, MessageName, OutputForm
from clusterbook.definition import importers
from clusterbook.definition.draft import prepare
from clusterbook.errors import ClusterbookError, Invalid, TooLarge
from clusterbook.findings import bad_parameter
from clusterbook.server.access import needs
from clusterbook.server.pages.shared.given_file import given_file, upload_context
from clusterbook.server.pages.shared.posts import Fields, Posted, choice, keep_for_back
from clusterbook.server.pages.shared.rendering import download, expensive, render
from clusterbook.text import quote
from clusterbook.wire.canonical import canonical

_TEXT_SHOWN = 100_000
_BINARY_SHOWN = 2048

router = APIRouter()


@router.get("/convert")
@needs("reader")
def convert_page(request: Request) -> Response:
    return _page(request, {})


@router.post("/convert")
@needs("reader")
@expensive
def convert(request: Request, fields: Posted) -> Response:
    try:
        name = choice(fields, "type", MessageName, "ServerDef")
        target = choice(fields, "as", OutputForm, "json")
        given = given_file(fields)
        if given is None:
            raise bad_parameter("There is nothing to convert. Paste some text or choose a file.")
        named = choice(fields, "from", InputForm)
        source = named or importers.guess_form(name, given.data, given.name)
        with importers.assuming(None if named else source):
            imported = importers.read(name, given.data, source, _chunk(fields.get("chunk", "").strip()))
            imported.report.raise_errors()
        output = importers.write(imported, target)
    except (Invalid, TooLarge) as error:
        return _page(request, fields, error=error)
    if fields.get("action") == "download":
        return download(output, name, target)
    body = canonical(imported.message)
    is_text = target in ("json", "text", "tf_config", "manifest")
    most = _TEXT_SHOWN if is_text else _BINARY_SHOWN
    result = {
        "source": imported.form or source,
        "manifest": imported if imported.name and target != "manifest" else None,
        "size": len(body),
        "sha256": hashlib.sha256(body).hexdigest(),
        "chunks": list(map(len, imported.message.tensor_content)) if name == "RecvBufRespExtra" else None,
        "findings": _findings_if_saved(imported) if name in importers.MESSAGE_OF.values() else [],
        "text": output[:most].decode(errors="ignore") if is_text else _hex_dump(output[:most]),
        "bytes_left_out": max(len(output) - most, 0),
    }
    return _page(request, fields, result)


def _page(
    request: Request,
    fields: Fields,
    result: dict[str, Any] | None = None,
    error: ClusterbookError | None = None,
) -> Response:
    page = render(
        request,
        "convert.html",
        error.status if error else 200,
        fields=fields,
        result=result,
        error=error,
        types=get_args(MessageName),
        sources=get_args(InputForm),
        targets=get_args(OutputForm),
        **upload_context(fields),
    )
    return keep_for_back(page)


def _chunk(text: str) -> int:
    try:
        return int(text or 0)
    except ValueError:
        raise bad_parameter(f"{quote(text)} is not a chunk size. Give a number of bytes.") from None


def _findings_if_saved(imported: importers.Imported) -> list[Finding]:
    try:
        return prepare(imported).findings
    except Invalid as error:
        return error.findings


def _hex_dump(data: bytes) -> str:
    return "\n".join(f"{at:06x}  {data[at : at + 16].hex(' ')}" for at in range(0, len(data), 16))
