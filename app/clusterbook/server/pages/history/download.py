"""A whole version as a file."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.forms import VersionForm
from clusterbook.definition.importers import MESSAGE_OF
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared.rendering import download, expensive
from clusterbook.store.definitions import records
from clusterbook.wire import formats

router = APIRouter()


@router.get("/download")
@needs("reader")
@expensive
def download_version(
    request: Request,
    key: RecordKey,
    database: Db,
    caller: CurrentCaller,
    form: VersionForm = "json",
    ref: str = LATEST,
) -> Response:
    opened = records.open_version(database, caller, key, ref)
    if form == "manifest":
        _, content = records.manifest(database, caller, key, str(opened.version.number))
    else:
        content = formats.rewrite(MESSAGE_OF[key.kind], opened.body, form)
    return download(content, f"{key.name}-v{opened.version.number}", form)
