"""Where a host is used, and replacing it after a preview."""

from collections.abc import Sequence
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.hosts import Replacement
from clusterbook.errors import ClusterbookError, Forbidden, Invalid, NotFound, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db
from clusterbook.server.pages.shared import meanwhile
from clusterbook.server.pages.shared.meanwhile import Meanwhile, Seen
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.rendering import expensive, notice, redirect, render
from clusterbook.store.definitions import records
from clusterbook.store.machines import host_replacement, hosts
from clusterbook.store.names import Key
from clusterbook.store.paging import Window

REPLACED = notice("host-replaced", "The host is replaced, in a new version of each cluster.")
_MOST_STALE_CLUSTERS_SHOWN = 10

router = APIRouter(prefix="/hosts/{host}")


@router.get("")
@needs("reader")
@expensive
def host_page(request: Request, host: str, database: Db, caller: CurrentCaller, cursor: str = "") -> Response:
    uses = hosts.find(database, caller, host, Window(cursor=cursor))
    return render(request, "host.html", host=host, uses=uses)


@router.get("/replace")
@needs("editor")
@expensive
def replacement_page(
    request: Request, host: str, database: Db, caller: CurrentCaller, new: str = "", only: str = ""
) -> Response:
    return _preview(request, host, {"new": new, "only": only}, database, caller)


@router.post("/replace")
@needs("editor")
@expensive
def replace_host(
    request: Request, host: str, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    previewed = dict(parse_qsl(fields.get("previewed", "")))
    done = redirect(request, f"/hosts/{quote(host)}", done=REPLACED)
    # The store would pass over a cluster that has lost the host since the preview, so this looks first.
    changed = _changed_since(database, caller, previewed)
    if changed and all(_is_this_replacement(cluster, fields, caller) for cluster in changed):
        return done
    if changed or not previewed:
        return keep_for_back(_preview(request, host, fields, database, caller, changed))
    try:
        _replace(database, caller, host, fields, previewed)
    except (Forbidden, Invalid, NotFound, Stale) as error:
        return keep_for_back(_preview(request, host, fields, database, caller, error=error))
    return done


def _replace(
    database: Db, caller: CurrentCaller, host: str, fields: Fields, previewed: dict[str, str] | None
) -> Replacement:
    """Saves only what `previewed` has shown. If that is None, this is the dry run for the preview."""
    return host_replacement.replace(
        database,
        caller,
        host,
        fields.get("new", "").strip(),
        fields.get("only", "").replace(",", " ").split() or None,
        seen=previewed,
        message=fields.get("message", ""),
        dry_run=previewed is None,
    )


def _changed_since(database: Db, caller: CurrentCaller, previewed: dict[str, str]) -> list[Meanwhile]:
    changed: list[Meanwhile] = []
    for name, stamp in previewed.items():
        key = Key("clusters", name)
        opened = records.open_version(database, caller, key)
        if opened.newest_stamp != stamp or opened.archived:
            changed.append(meanwhile.since(database, caller, key, Seen(stamp).number))
        if len(changed) == _MOST_STALE_CLUSTERS_SHOWN:
            break
    return changed


def _is_this_replacement(changed: Meanwhile, fields: Fields, caller: CurrentCaller) -> bool:
    """Whether the only change is this replacement, made by the first click of a double click."""
    saves = [(saved["author"], saved["message"]) for saved in changed.saves.listed]
    return saves == [(caller.name, fields.get("message"))] and not changed.archiving


def _preview(
    request: Request,
    host: str,
    fields: Fields,
    database: Db,
    caller: CurrentCaller,
    changed: Sequence[Meanwhile] = (),
    error: ClusterbookError | None = None,
) -> Response:
    preview = None
    try:
        if fields.get("new", "").strip():
            preview = _replace(database, caller, host, fields | {"message": ""}, None)
    except (Forbidden, Invalid, NotFound) as refused:
        error = refused
    return render(
        request,
        "replace_host.html",
        error.status if error else Stale.status if changed else 200,
        host=host,
        fields=fields,
        preview=preview,
        previewed={item["cluster"]: item["base"] for item in preview["items"]} if preview else {},
        changed=changed,
        error=error,
    )
