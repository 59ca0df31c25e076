"""What a form posted, all as text, so that any page can hand it back to the browser."""

import base64
from typing import Annotated, Any, TypeAlias, get_args

from fastapi import Depends, Request
from starlette.exceptions import HTTPException

from clusterbook.findings import bad_parameter
from clusterbook.text import listing, quote
from clusterbook.wire.limits import MAX_BYTES

Fields: TypeAlias = dict[str, str]
# Room for a file that is handed back in base64, a new file beside it, and the fields.
MAX_FORM_BYTES = 4 * MAX_BYTES
_MOST_FIELDS = 10_000


async def read_posted(request: Request) -> Fields:
    """A file becomes `upload_name` and `upload_data`, in base64: a page cannot refill a file input."""
    if hasattr(request.state, "posted"):  # A body comes once, and the error page may ask for it again.
        return dict(request.state.posted)
    request.state.posted = {}
    fields: Fields = {}
    upload: Fields = {}
    try:
        async with request.form(max_files=1, max_fields=_MOST_FIELDS, max_part_size=MAX_FORM_BYTES) as form:
            for name, value in form.items():
                if isinstance(value, str):
                    fields[name] = value.replace("\r\n", "\n")
                elif value.filename:
                    data = base64.b64encode(await value.read()).decode()
                    upload = {"upload_name": value.filename, "upload_data": data}
    except (HTTPException, ValueError):
        raise bad_parameter("The form could not be read. Go back and send it again.") from None
    request.state.posted = fields | upload
    return fields | upload


Posted = Annotated[Fields, Depends(read_posted)]


def given_file(fields: Fields) -> tuple[bytes, str]:
    """The upload and its name, or else the paste."""
    if "upload_data" not in fields:
        return fields.get("paste", "").encode(), ""
    try:
        return base64.b64decode(fields["upload_data"]), fields.get("upload_name", "")
    except ValueError:
        raise bad_parameter("The file did not arrive whole. Choose it again.") from None


def choice(fields: Fields, name: str, literal: Any, default: str | None = None) -> Any:
    """A select's value, which must be a member of that Literal type."""
    value = fields.get(name) or default
    if value != default and value not in get_args(literal):
        raise bad_parameter(f"The {name} cannot be {quote(value)}. Use one of: {listing(get_args(literal))}.")
    return value
