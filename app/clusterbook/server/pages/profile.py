"""A profile at one version, and the clusters that use it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fastapi import APIRouter, Request
from starlette.responses import Response

from clusterbook.api_types.common import LATEST
from clusterbook.definition.importers import Imported
from clusterbook.errors import Forbidden, Invalid, NotFound, Stale
from clusterbook.server.access import needs
from clusterbook.server.dependencies import CurrentCaller, Db, RecordKey
from clusterbook.server.pages.editor import controls, form
from clusterbook.server.pages.label_news import label_news
from clusterbook.server.pages.shared import meanwhile
from clusterbook.server.pages.shared.meanwhile import Meanwhile
from clusterbook.server.pages.shared.posts import Fields, Posted, keep_for_back
from clusterbook.server.pages.shared.refs import no_such_version, typed_ref
from clusterbook.server.pages.shared.rendering import expensive, notice, path_of, redirect, render
from clusterbook.store.definitions import records, saves
from clusterbook.store.names import Key
from clusterbook.store.paging import Window
from clusterbook.store.tables.records import Version

UPDATED = notice("updated", "Brought up to date, each as a new version.")
UP_TO_DATE = notice("up-to-date", "Already up to date, through an earlier click or someone else's.")

router = APIRouter()


@dataclass
class _Outcome:
    """What a click on Update did."""

    updated: list[str] = field(default_factory=list)
    changed_since: list[Meanwhile] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


@router.get("/profiles/{name}")
@needs("reader")
def profile_page(
    request: Request, key: RecordKey, database: Db, caller: CurrentCaller, ref: str = "", cursor: str = ""
) -> Response:
    try:
        opened = records.open_version(database, caller, key, typed_ref(ref))
    except (Invalid, NotFound) as error:
        return no_such_version(request, database, caller, key, error)
    return _page(request, key, database, caller, opened, _Outcome(), cursor)


@router.post("/profiles/{name}")
@needs("editor")
@expensive
def update_clusters(
    request: Request, key: RecordKey, fields: Posted, database: Db, caller: CurrentCaller
) -> Response:
    opened = records.open_version(database, caller, key)
    shown = records.open_version(database, caller, key, fields.get("version", LATEST)).version.number
    outcome = _Outcome()
    if shown != opened.newest or opened.archived:  # An archived profile's page has no such button.
        outcome.changed_since.append(meanwhile.since(database, caller, key, shown))
    else:
        meant = _clusters_meant(database, caller, key, fields)
        if not meant and "cluster" in fields:
            outcome.refused[fields["cluster"]] = "It does not use an older version of this profile."
        for name, version_seen in meant.items():
            _update(database, caller, Key("clusters", name), version_seen, opened.version, outcome)
    if outcome.changed_since or outcome.refused:
        return keep_for_back(_page(request, key, database, caller, opened, outcome, status=409))
    return redirect(request, path_of(key), done=UPDATED if outcome.updated else UP_TO_DATE)


def _clusters_meant(database: Db, caller: CurrentCaller, key: Key, fields: Fields) -> dict[str, int]:
    """The clusters to update, each with the version of it that may be built on."""
    shown = meanwhile.versions_seen(fields, "clusters")
    # "All" takes in the list's other pages too, as they are now.
    others = {} if "whole_list" in fields else dict(_behind(database, caller, key))
    meant = others | shown
    if named := fields.get("cluster"):
        return {name: version for name, version in meant.items() if name == named}
    return {name: version for name, version in meant.items() if caller.may("editor", Key("clusters", name))}


def _behind(database: Db, caller: CurrentCaller, key: Key) -> Iterator[tuple[str, int]]:
    cursor: str | None = ""
    while cursor is not None:
        page = records.profile_users(database, caller, key, Window(cursor=cursor))
        yield from ((user["name"], user["version"]) for user in page["items"] if user["behind"])
        cursor = page["next"]


def _update(
    database: Db, caller: CurrentCaller, cluster: Key, version_seen: int, profile: Version, outcome: _Outcome
) -> None:
    wanted = f"{profile.name}@{profile.number}"
    if records.open_version(database, caller, cluster).version.profile == wanted:
        return
    seen = records.open_version(database, caller, cluster, str(version_seen))
    try:
        saved = saves.save(
            database,
            caller,
            cluster,
            Imported(seen.message),
            seen_stamps={seen.version.stamp},
            message=f"Update to profile {wanted}",
            profile=wanted,
        )
    except Stale:
        outcome.changed_since.append(meanwhile.since(database, caller, cluster, version_seen))
    except (Forbidden, Invalid) as error:
        outcome.refused[cluster.name] = str(error)
    else:
        if saved.is_new_version:
            outcome.updated.append(cluster.name)


def _page(
    request: Request,
    key: Key,
    database: Db,
    caller: CurrentCaller,
    opened: records.Opened,
    outcome: _Outcome,
    cursor: str = "",
    status: int = 200,
) -> Response:
    users = records.profile_users(database, caller, key, Window(cursor=cursor))
    return render(
        request,
        "profile.html",
        status,
        key=key,
        opened=opened,
        options=form.option_fields(key.kind, opened.message),
        controls=controls,
        users=users,
        updatable={
            user["name"]: user["version"]
            for user in users["items"]
            if user["behind"] and caller.may("editor", Key("clusters", user["name"]))
        },
        label_news=label_news(database, caller, key),
        outcome=outcome,
    )
