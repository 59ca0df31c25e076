"""The editor's pages. Every button posts the whole form back, with an `action`."""

from typing import get_args

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import Kind, Strategy
from clusterbook.api_types.forms import RecordForm
from clusterbook.definition.diff import renumbered
from clusterbook.definition.importers import TOPOLOGY_FORMS
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.editor import controls, jobs
from clusterbook.server.pages.editor.edit import Edit, fingerprint, opening_fields
from clusterbook.server.pages.given_file import upload_context
from clusterbook.server.pages.posts import Posted
from clusterbook.server.pages.rendering import expensive, path_of, redirect, render
from clusterbook.server.pages.rows import page_of
from clusterbook.store import records
from clusterbook.store.names import Key
from clusterbook.store.paging import MAX_LIMIT, Window

router = APIRouter()


@router.get("/new/{kind}")  # Not /clusters/new, which is the page of a cluster named "new".
@needs("editor")
def new_page(request: Request, kind: Kind, database: Db, caller: CurrentCaller) -> Response:
    caller.require("editor")
    return _page(request, Edit(database, caller, kind, jobs.with_rows({}, [("worker", "")])))


@router.post("/new/{kind}")
@needs("editor")
@expensive
def create(request: Request, kind: Kind, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    return _act(request, Edit(database, caller, kind, fields))


@router.get("/clusters/{name}/edit")
@router.get("/profiles/{name}/edit")
@needs("editor")
@expensive
def edit_page(request: Request, key: RecordKey, database: Db, caller: CurrentCaller) -> Response:
    caller.require("editor", key)
    newest = records.open_version(database, caller, key)
    return _page(request, Edit(database, caller, key.kind, opening_fields(key, newest), newest))


@router.post("/clusters/{name}/edit")
@router.post("/profiles/{name}/edit")
@needs("editor")
@expensive
def change(request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller) -> Response:
    caller.require("editor", key)
    return _act(
        request, Edit(database, caller, key.kind, fields, records.open_version(database, caller, key))
    )


def _act(request: Request, edit: Edit) -> Response:
    action = edit.fields.get("action", "preview")
    rows = jobs.rows_of(edit.fields)
    if action == "add-job":
        edit.fields = jobs.with_rows(edit.fields, [*rows, ("", "")])
        return _page(request, edit, focus=f"job-{len(rows)}-name")
    if action.startswith("remove-job-"):
        kept = [row for number, row in enumerate(rows) if action != f"remove-job-{number}"]
        edit.fields = jobs.with_rows(edit.fields, kept)
        return _page(request, edit, focus="add-job")
    edit.load_file()
    if action != "load" and not edit.errors and (saved := edit.review(to_save=action == "save")):
        path = path_of(Key(edit.kind, saved.version.name))
        return redirect(request, path, done="saved" if saved.is_new_version else "unchanged")
    return _page(request, edit)


def _page(request: Request, edit: Edit, focus: str = "") -> Response:
    is_cluster, preview = edit.kind == "clusters", edit.preview
    profiles = records.listing(edit.database, edit.caller, "profiles", Window(MAX_LIMIT))["items"]
    return render(
        request,
        "editor.html",
        422 if edit.errors else 409 if edit.race else 200,
        key=edit.newest and Key(edit.kind, edit.newest.version.name),
        kind=edit.kind,
        edit=edit,
        fields=edit.fields,
        found=edit.findings,
        focus=focus,
        job_rows=jobs.rows_of(edit.fields),
        controls=controls,
        strategies=get_args(Strategy),
        sources=get_args(RecordForm) + (TOPOLOGY_FORMS if is_cluster else ()),
        profiles=[f"{item['name']}@{item['version']}" for item in profiles],
        previewed=preview and fingerprint(preview.version),
        moved=renumbered(preview.changes) if preview else [],
        page_of=page_of,
        **upload_context(edit.fields),
    )
