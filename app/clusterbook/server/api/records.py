"""Clusters and profiles: list, get, save, archive."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json

from clusterbook.api_types.common import LATEST, Page, Strategy
from clusterbook.api_types.forms import VersionForm
from clusterbook.api_types.records import ProfileUser, RecordItem, VersionDetail
from clusterbook.definition import importers
from clusterbook.findings import bad_parameter
from clusterbook.server import headers
from clusterbook.server.access import needs
from clusterbook.server.api.description import FILE_BODY, RECORD_DELIVERY, problems
from clusterbook.server.api.parameters import (
    InputQuery,
    NoParameters,
    Note,
    Paged,
    PageQuery,
    Parameters,
    ReadQuery,
    Ref,
)
from clusterbook.server.boot.delivery import Wanted
from clusterbook.server.boot.payloads import version_detail
from clusterbook.server.dependencies import (
    CurrentCaller,
    Db,
    Deliveries,
    RecordKey,
    RecordKind,
    run_expensive,
)
from clusterbook.store.definitions import archive, records, saves
from clusterbook.store.tables.records import Version
from clusterbook.wire.formats import MEDIA_TYPES

router = APIRouter()
profile_router = APIRouter()

IfMatch = Annotated[str | None, Header(description="An ETag of the newest version, or `*`.")]
SAVED = {"model": VersionDetail, "content": {MEDIA_TYPES["protobuf"]: {}}}


class ListQuery(PageQuery):
    q: str = Field("", description="Only names that contain this.")
    archived: bool = Field(False, description="List the archived ones instead.")


class RecordQuery(ReadQuery):
    form: VersionForm | None = Field(
        None, alias="as", description="The bare message in this form, or a manifest."
    )


class SaveQuery(InputQuery):
    message: Note = ""
    strategy: Strategy | None = Field(
        None, description="For clusters: what to check against. It stays until changed."
    )
    profile: str | None = Field(
        None, description="For clusters: NAME or NAME@REF, whose transport options to copy in."
    )
    dry_run: bool = Field(
        False,
        description="Store nothing, and answer with the would-be version and its changes. A reader may.",
    )


class CopyQuery(Parameters):
    to: str = Field("", description="The new name. Required.")
    ref: Ref = LATEST
    message: Note = ""


@router.get("")
@needs("reader")
def list_records(
    kind: RecordKind, query: Annotated[ListQuery, Query()], database: Db, caller: CurrentCaller
) -> Page[RecordItem]:
    """By name, each with its newest version."""
    return records.listing(database, caller, kind, query.window, query.q, query.archived)


@router.get("/{name}", responses=RECORD_DELIVERY | problems(409))
@needs("reader")
async def get_record(
    key: RecordKey,
    query: Annotated[RecordQuery, Query()],
    request: Request,
    delivery: Deliveries,
    database: Db,
    caller: CurrentCaller,
) -> Response:
    """A version with its definition, or with `as=` or `Accept: application/protobuf` the bare message."""
    form = query.form or ("protobuf" if _wants_bytes(request) else None)
    if form == "manifest":
        if query.launch is not None or query.wait:
            raise bad_parameter("A manifest is got by its ref alone. Leave out launch and wait.")
        version, text = await run_expensive(request, records.manifest, database, caller, key, query.ref)
        return _version_response(version, text, form)
    wanted = Wanted(key, query.ref, query.launch, query.wait, record_form=form)
    return await delivery.answer(wanted, request)


@router.put(
    "/{name}",
    responses={200: SAVED, 201: {**SAVED, "description": "Created."}, **problems(409, 412, 428)},
    openapi_extra=FILE_BODY,
)
@needs("reader")
async def save_record(
    key: RecordKey,
    query: Annotated[SaveQuery, Query()],
    request: Request,
    database: Db,
    caller: CurrentCaller,
    if_match: IfMatch = None,
) -> Response:
    """Checks the body and stores it as a new version, unless it changes nothing. It needs an editor."""
    caller.require("reader" if query.dry_run else "editor", key)
    data = await request.body()

    def save() -> Response:
        saved = saves.save(
            database,
            caller,
            key,
            importers.read(importers.MESSAGE_OF[key.kind], data, query.form(request)),
            seen_stamps=headers.if_match_stamps(if_match),
            message=query.message,
            strategy=query.strategy,
            profile=query.profile,
            dry_run=query.dry_run,
        )
        return saved_response(request, saved, query.dry_run)

    return await run_expensive(request, save)


@router.post("/{name}/copy", status_code=201, responses={201: SAVED, **problems(409)})
@needs("editor")
async def copy_record(
    key: RecordKey,
    query: Annotated[CopyQuery, Query()],
    request: Request,
    database: Db,
    caller: CurrentCaller,
) -> Response:
    """Makes a new record from a version, with its strategy and profile."""
    caller.require("reader", key)
    if not query.to:
        raise bad_parameter("Give the copy's name as to=NAME.")

    def copy() -> Response:
        return saved_response(request, saves.copy(database, caller, key, query.to, query.ref, query.message))

    return await run_expensive(request, copy)


@router.delete("/{name}", status_code=204, responses=problems(412))
@needs("editor")
def archive_record(
    key: RecordKey, _: NoParameters, database: Db, caller: CurrentCaller, if_match: IfMatch = None
) -> None:
    """Archives it. Its history stays, and launches that are already pinned still boot."""
    archive.set_archived(database, caller, key, True, seen_stamps=headers.if_match_stamps(if_match))


@router.post("/{name}/restore", status_code=204, responses=problems(412))
@needs("editor")
def restore_record(
    key: RecordKey, _: NoParameters, database: Db, caller: CurrentCaller, if_match: IfMatch = None
) -> None:
    """Brings it back from the archive as it was, with its labels."""
    archive.set_archived(database, caller, key, False, seen_stamps=headers.if_match_stamps(if_match))


@profile_router.get("/{name}/clusters")
@needs("reader")
def list_profile_users(
    key: RecordKey, query: Paged, database: Db, caller: CurrentCaller
) -> Page[ProfileUser]:
    """The clusters that use the profile, and whether each is behind it."""
    return records.profile_users(database, caller, key, query.window)


def saved_response(
    request: Request, saved: saves.Saved, dry_run: bool = False, labels_behind: dict[str, int] | None = None
) -> Response:
    if _wants_bytes(request):
        response = _version_response(saved.version, saved.body, "protobuf")
    else:
        detail = version_detail(saved.version, saved.message)
        detail["findings"] = saved.findings
        if dry_run:
            detail["changes"] = saved.changes
        if saved.label_moves:
            detail["label_moves"] = saved.label_moves
        if labels_behind:
            detail["labels_behind"] = labels_behind
        response = _version_response(saved.version, to_json(detail), "json")
    if dry_run:
        del response.headers["ETag"]
    elif saved.created:
        response.status_code = 201
    return response


def _version_response(version: Version, content: bytes, form: VersionForm) -> Response:
    tag = headers.etag(version.stamp, "" if form == "json" else form)
    sent = {"Clusterbook-Version": str(version.number), "ETag": tag.decode(), "Cache-Control": "no-cache"}
    return Response(content, headers=sent, media_type=MEDIA_TYPES[form])


def _wants_bytes(request: Request) -> bool:
    return headers.prefers_protobuf(headers.by_name(request.scope).get(b"accept", b""))
