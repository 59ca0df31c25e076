"""Archiving and restoring."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.errors import Forbidden, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared import meanwhile
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.store.definitions import archive, records
from clusterbook.store.names import Key

RESTORED = notice("restored", "Restored from the archive.")

router = APIRouter()


@router.post("/archive")
@needs("editor")
@expensive
def archive_record(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    return _set_archived(request, key, fields, database, caller, archived=True)


@router.post("/restore")
@needs("editor")
@expensive
def restore_record(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    return _set_archived(request, key, fields, database, caller, archived=False)


def _set_archived(
    request: Request, key: Key, fields: Fields, database: Db, caller: CurrentCaller, archived: bool
) -> Response:
    caller.require("editor", key)
    seen = meanwhile.seen_in(fields)
    try:
        archive.set_archived(database, caller, key, archived, seen_stamps={seen.stamp} if seen else None)
    except (Forbidden, Stale) as error:
        page = render(
            request,
            "archive.html",
            error.status,
            key=key,
            opened=records.open_version(database, caller, key),
            meanwhile=meanwhile.behind(error, database, caller, key, seen),
            error=error,
            archiving=archived,
        )
        return keep_for_back(page)
    return redirect(request, path_of(key)) if archived else redirect(request, path_of(key), done=RESTORED)
