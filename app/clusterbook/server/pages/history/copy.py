"""Copies a version into a new cluster or profile."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.errors import ClusterbookError, Conflict, Forbidden, Invalid
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.refs import typed_ref
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.store.definitions import records, saves
from clusterbook.store.names import Key

COPIED = notice("copied", "This is the copy. It has no labels, and a history of its own.")

router = APIRouter()


@router.get("/copy")
@needs("editor")
@expensive
def copy_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str = ""
) -> Response:
    return _form(request, key, records.open_version(database, caller, key, typed_ref(ref)), {})


@router.post("/copy")
@needs("editor")
@expensive
def copy_record(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    original = records.open_version(database, caller, key, typed_ref(fields.get("ref", "")))
    name = fields.get("name", "").strip()
    try:
        saves.copy(database, caller, key, name, str(original.version.number), fields.get("message", ""))
    except (Forbidden, Invalid) as error:
        return keep_for_back(_form(request, key, original, fields, error))
    except Conflict as error:
        existing = records.open_version(database, caller, Key(key.kind, name))
        if name == key.name or not _is_own_copy(existing, original, caller):
            return keep_for_back(_form(request, key, original, fields, error))
    return redirect(request, path_of(Key(key.kind, name)), done=COPIED)


def _is_own_copy(existing: records.Opened, original: records.Opened, caller: CurrentCaller) -> bool:
    """Whether the first click of a double click has just made this very copy."""
    is_untouched = existing.newest == 1 and not existing.archived and not existing.labels
    is_own = existing.version.author == caller.name
    return is_untouched and is_own and existing.version.holds_the_same(original.version)


def _form(
    request: Request, key: Key, opened: records.Opened, fields: Fields, error: ClusterbookError | None = None
) -> Response:
    status = error.status if error else 200
    return render(request, "copy.html", status, key=key, opened=opened, fields=fields, error=error)
