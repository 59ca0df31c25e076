"""The file that a form gives, as a paste or as an upload."""

import base64
import hashlib
from typing import NamedTuple

from clusterbook.errors import TooLarge
from clusterbook.findings import bad_parameter
from clusterbook.server.pages.shared.posts import Fields
from clusterbook.text import quote
from clusterbook.wire.limits import MAX_BYTES


class GivenFile(NamedTuple):
    data: bytes
    name: str  # Empty for a paste.


def given_file(fields: Fields) -> GivenFile | None:
    """Of a paste and an upload, the newer one counts, and the older one is taken out of `fields`."""
    upload_is_new = bool(fields.pop("upload_is_new", ""))
    if name := fields.pop("upload_too_large", ""):
        raise TooLarge(
            f"{quote(name)} is larger than the limit of {MAX_BYTES // 2**20} MiB, so it was not read."
        )
    has_paste = bool(fields.get("paste", "").strip())
    if has_paste and "upload_data" in fields:
        paste_is_new = fields.get("paste_shown") != _paste_digest(fields)
        if paste_is_new == upload_is_new:
            raise bad_parameter(
                f"There is both pasted text and the file {quote(fields.get('upload_name', ''))}. "
                "Empty the box or untick the file."
            )
        if paste_is_new:
            del fields["upload_data"]
        else:
            fields["paste"] = ""
    if "upload_data" not in fields:
        return GivenFile(fields["paste"].encode(), "") if has_paste else None
    try:
        return GivenFile(base64.b64decode(fields["upload_data"]), fields.get("upload_name", ""))
    except ValueError:
        raise bad_parameter("The file did not arrive whole. Choose it again.") from None


def upload_context(fields: Fields) -> dict[str, object]:
    """For parts/upload.html. `paste_shown` comes back with the form, and tells a new paste from an old."""
    return {"paste_shown": _paste_digest(fields), "largest_upload": MAX_BYTES}


def _paste_digest(fields: Fields) -> str:
    return hashlib.sha256(fields.get("paste", "").encode()).hexdigest()
