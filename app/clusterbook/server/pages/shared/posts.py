"""What a form posted, all as text, so that any page can hand it back to the browser."""

import base64
from typing import Annotated, Any, TypeAlias, get_args

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from clusterbook.findings import bad_parameter
from clusterbook.server import urlencoded
from clusterbook.text import listing, quote
from clusterbook.wire.limits import MAX_BYTES

Fields: TypeAlias = dict[str, str]
# Room for a file that is handed back in base64, a new file beside it, and the fields.
MAX_FORM_BYTES = 4 * MAX_BYTES
_MOST_FIELDS = 10_000


async def read_posted(request: Request) -> Fields:
    if hasattr(request.state, "posted"):  # A body comes once, and the error page may ask for it again.
        return dict(request.state.posted)
    request.state.posted = {}
    try:
        if request.headers.get("content-type", "").lower().startswith(urlencoded.MEDIA_TYPE):
            fields = await run_in_threadpool(urlencoded.fields, await request.body(), _MOST_FIELDS)
        else:
            fields = await _multipart_fields(request)
    except (HTTPException, ValueError):
        raise bad_parameter("The form could not be read. Go back and send it again.") from None
    request.state.posted = {name: value.replace("\r\n", "\n") for name, value in fields.items()}
    return dict(request.state.posted)


async def _multipart_fields(request: Request) -> Fields:
    fields: Fields = {}
    upload: Fields = {}
    async with request.form(max_files=1, max_fields=_MOST_FIELDS, max_part_size=MAX_FORM_BYTES) as form:
        for name, value in form.items():
            if isinstance(value, str):
                fields[name] = value
            elif value.filename:
                upload = await _as_fields(value)
    return fields | upload


async def _as_fields(upload: UploadFile) -> Fields:
    """A page cannot refill a file input, so a file travels on as fields. `given_file` reads them."""
    name = upload.filename or ""
    if (upload.size or 0) > MAX_BYTES:
        return {"upload_too_large": name}
    data = base64.b64encode(await upload.read()).decode()
    return {"upload_name": name, "upload_data": data, "upload_is_new": "on"}


Posted = Annotated[Fields, Depends(read_posted)]


def choice(fields: Fields, name: str, literal: Any, default: str | None = None) -> Any:
    """A select's value, which must be a member of that Literal type."""
    value = fields.get(name) or default
    if value != default and value not in get_args(literal):
        raise bad_parameter(f"The {name} cannot be {quote(value)}. Use one of: {listing(get_args(literal))}.")
    return value


def keep_for_back(page: Response) -> Response:
    """Lets the browser's Back button show this very page again, which it cannot fetch if a post led to it.

    Any other visit asks the server, and so does Back once the user has signed out.
    """
    page.headers.update({"Cache-Control": "private, no-cache", "Vary": "Cookie"})
    return page
