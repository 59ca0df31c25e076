"""The style sheets, the script and the icon."""

import hashlib
from pathlib import Path

from fastapi import APIRouter
from starlette.responses import Response

from clusterbook.errors import NotFound
from clusterbook.server.access import needs

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path.read_bytes() for path in sorted((Path(__file__).parents[1] / "static").iterdir())}
# Pages put this in each asset's address, so that browsers can keep them for good.
FINGERPRINT = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]

router = APIRouter()


@router.get("/static/{file}")
@needs("anyone")
async def static(file: str) -> Response:
    if file not in _FILES:
        raise NotFound("There is no such file.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}
    return Response(_FILES[file], headers=headers, media_type=_TYPES[Path(file).suffix])
