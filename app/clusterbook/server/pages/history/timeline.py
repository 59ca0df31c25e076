"""The list of a record's versions, and its labels."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.errors import ClusterbookError, Forbidden, Invalid, NeedsReview, NotFound, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.label_news import label_news
from clusterbook.server.pages.shared.meanwhile import since, versions_seen
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.refs import typed_ref
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.store.definitions import history, labels, records
from clusterbook.store.definitions.labels import Expected
from clusterbook.store.names import Key
from clusterbook.store.paging import Window

LABELLED = notice("labelled", "The label is set.")
UNLABELLED = notice("unlabelled", "The label is removed.")

router = APIRouter()


@router.get("/history")
@needs("reader")
@expensive
def history_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, cursor: str = ""
) -> Response:
    return _timeline(request, key, database, caller, cursor, {})


@router.post("/history")
@needs("editor")
@expensive
def change_label(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    caller.require("editor", key)
    try:
        if "remove" in fields:
            _remove_label(database, caller, key, fields)
        else:
            label, ref = _label_and_ref(fields)
            labels.set_label(database, caller, key, label, ref, expected=_expected(fields, label))
    except NeedsReview:
        return redirect(request, f"{path_of(key)}/requests/new", label=label, ref=ref)
    except (Forbidden, Invalid, NotFound, Stale) as error:
        return keep_for_back(_timeline(request, key, database, caller, "", fields, error))
    return redirect(request, f"{path_of(key)}/history", done=UNLABELLED if "remove" in fields else LABELLED)


def _label_and_ref(fields: Fields) -> tuple[str, str]:
    ref = typed_ref(fields.get("ref", ""))
    # "latest", or another label, means the version that the page showed under that name.
    return fields.get("label", "").strip(), str(versions_seen(fields, "refs").get(ref, ref))


def _remove_label(database: Db, caller: CurrentCaller, key: Key, fields: Fields) -> None:
    label = fields["remove"]
    try:
        labels.remove_label(database, caller, key, label, expected=_expected(fields, label))
    except NotFound:
        # A label that is gone already, as after a double click, is what was asked for.
        if label in records.open_version(database, caller, key).labels:
            raise


def _expected(fields: Fields, label: str) -> Expected:
    return versions_seen(fields, "refs").get(label) if "refs" in fields else "any"


def _timeline(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    cursor: str,
    fields: Fields,
    error: ClusterbookError | None = None,
) -> Response:
    opened = records.open_version(database, caller, key)
    label, seen = fields.get("remove") or fields.get("label", "").strip(), versions_seen(fields, "refs")
    # The label forms are not offered in the archive, so this one is from before the archiving.
    archived_since = error and opened.archived
    return render(
        request,
        "history.html",
        error.status if error else 200,
        key=key,
        opened=opened,
        page=history.timeline(database, caller, key, Window(limit=30, cursor=cursor)),
        label_news=label_news(database, caller, key),
        fields=fields,
        error=error,
        label=label,
        label_was=seen.get(label),
        meanwhile=since(database, caller, key, seen.get(LATEST, opened.newest)) if archived_since else None,
    )
