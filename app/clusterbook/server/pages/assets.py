"""The style sheets, the scripts and the icon."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from clusterbook.server.access import needs

_FOLDER = Path(__file__).parents[1] / "static"
_files = StaticFiles(directory=_FOLDER)
_contents = b"".join(path.read_bytes() for path in sorted(_FOLDER.iterdir()))
# Pages put this in each file's address, so that browsers can keep the files for good.
FINGERPRINT = hashlib.sha256(_contents).hexdigest()[:12]

router = APIRouter()


@router.get("/static/{file}")
@needs("anyone")
async def static(request: Request, file: str) -> Response:
    """A route, since a mounted application could not declare a role."""
    response = await _files.get_response(file, request.scope)
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
