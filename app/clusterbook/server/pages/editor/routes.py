"""The editor's pages. Every button posts the whole form back, with an `action`."""

from typing import get_args

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import Kind, Strategy
from clusterbook.api_types.forms import VersionForm
from clusterbook.definition.diff import renumbered, task_of
from clusterbook.definition.importers import TOPOLOGY_FORMS
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.editor import controls, jobs
from clusterbook.server.pages.editor.address_lines import write_addresses
from clusterbook.server.pages.editor.edit import Edit, fingerprint, opening_fields
from clusterbook.server.pages.shared.given_file import upload_context
from clusterbook.server.pages.shared.posts import Posted, keep_for_back
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.server.pages.shared.rows import page_of
from clusterbook.store.definitions import records
from clusterbook.store.names import Key
from clusterbook.store.paging import MAX_LIMIT, Window

SAVED = notice("saved", "Saved as a new version.")
UNCHANGED = notice("unchanged", "Nothing differed from the newest version, so no version was added.")

router = APIRouter()


@router.get("/new/{kind}")  # Not /clusters/new, which is the page of a cluster named "new".
@needs("editor")
def new_page(request: Request, kind: Kind, database: Db, caller: CurrentCaller) -> Response:
    return _page(request, Edit(database, caller, kind, jobs.with_rows({}, [jobs.Row("worker")])))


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
        edit.fields = jobs.with_rows(edit.fields, [*rows, jobs.Row()])
        return _page(request, edit, focus=f"job-{len(rows)}-name")
    if action.startswith("remove-job-"):
        kept = [row for number, row in enumerate(rows) if action != f"remove-job-{number}"]
        edit.fields = jobs.with_rows(edit.fields, kept)
        return _page(request, edit, focus="add-job")
    edit.load_file()
    if action != "load" and not edit.errors and (stored := edit.review(to_save=action == "save")):
        path = path_of(Key(edit.kind, stored.name))
        return redirect(request, path, done=SAVED if edit.made(stored) else UNCHANGED)
    return _page(request, edit)


def _page(request: Request, edit: Edit, focus: str = "") -> Response:
    is_cluster, preview = edit.kind == "clusters", edit.preview
    profiles = records.listing(edit.database, edit.caller, "profiles", Window(MAX_LIMIT))["items"]
    moved = renumbered(preview.changes) if preview else []
    page = render(
        request,
        "editor.html",
        422 if edit.errors else 409 if edit.news else 200,
        key=edit.newest and Key(edit.kind, edit.newest.version.name),
        kind=edit.kind,
        edit=edit,
        fields=edit.fields,
        found=edit.findings,
        focus=focus,
        job_rows=jobs.rows_of(edit.fields),
        address_sources=jobs.SOURCES,
        was_posted=request.method == "POST",
        controls=controls,
        strategies=get_args(Strategy),
        sources=get_args(VersionForm) + (TOPOLOGY_FORMS if is_cluster else ()),
        profiles=[f"{item['name']}@{item['version']}" for item in profiles],
        previewed=preview and fingerprint(preview.version),
        moved=moved,
        # The other strategies allow no gaps.
        gap_line=_gap_line(*moved[0]) if moved and edit.strategy == "server" else None,
        page_of=page_of,
        **upload_context(edit.fields),
    )
    return keep_for_back(page)


def _gap_line(address: str, old_path: str, new_path: str) -> str | None:
    """The line that gives a renumbered task its index back, if a gap can do that."""
    old, new = task_of(old_path), task_of(new_path)
    if old and new and old[0] == new[0] and old[1] > new[1]:
        return write_addresses({old[1]: address})
    return None
