"""A profile at one version, and the clusters that use it."""

from collections.abc import Iterator

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.definition.importers import Imported
from clusterbook.errors import Invalid, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.editor import controls, form
from clusterbook.server.pages.posts import Posted
from clusterbook.server.pages.rendering import expensive, path_of, redirect, render
from clusterbook.store import records, saves
from clusterbook.store.names import LATEST, Key
from clusterbook.store.paging import Window

router = APIRouter()


@router.get("/profiles/{name}")
@needs("reader")
def profile_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str = LATEST, cursor: str = ""
) -> Response:
    return _page(request, key, database, caller, ref or LATEST, cursor, {})


def _page(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    ref: str,
    cursor: str,
    failures: dict[str, str],
) -> Response:
    opened = records.open_version(database, caller, key, ref)
    return render(
        request,
        "profile.html",
        409 if failures else 200,
        key=key,
        opened=opened,
        options=form.option_fields(key.kind, opened.message),
        controls=controls,
        users=records.profile_users(database, caller, key, Window(cursor=cursor)),
        failures=failures,
    )


@router.post("/profiles/{name}")
@needs("editor")
@expensive
def update_clusters(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    """One cluster or all, to the version that the page showed, even if the profile has moved since."""
    number = records.open_version(database, caller, key, fields.get("version", LATEST)).version.number
    named = fields.get("cluster")
    failures = {}
    for cluster in [Key("clusters", named)] if named else _behind(database, caller, key, number):
        opened = records.open_version(database, caller, cluster)
        try:
            saves.save(
                database,
                caller,
                cluster,
                Imported(opened.message),
                seen_stamps={opened.version.stamp},
                message=f"Update to profile {key.name}@{number}",
                profile=f"{key.name}@{number}",
            )
        except (Invalid, Stale) as error:
            failures[cluster.name] = str(error)
    if failures:
        return _page(request, key, database, caller, LATEST, "", failures)
    return redirect(request, path_of(key), done="updated")


def _behind(database: Db, caller: CurrentCaller, key: Key, number: int) -> Iterator[Key]:
    cursor: str | None = ""
    while cursor is not None:
        page = records.profile_users(database, caller, key, Window(cursor=cursor))
        yield from (Key("clusters", use["name"]) for use in page["items"] if use["profile_version"] < number)
        cursor = page["next"]
