"""Replaces a host in several clusters, in one transaction."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass

from sqlmodel import Session

from clusterbook.api_types.common import Role
from clusterbook.api_types.hosts import HostUse, LabelOnHost, LaunchOnHost, ReplacedCluster, Replacement
from clusterbook.definition.hosts import plain_host, read_host, replace_host
from clusterbook.definition.imported import Imported
from clusterbook.errors import Invalid, Stale
from clusterbook.findings import bad_parameter
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import new_versions, proposals, versions
from clusterbook.store.definitions.batches import batches
from clusterbook.store.definitions.new_versions import NewVersion
from clusterbook.store.definitions.newest import Newest, newest_of_each
from clusterbook.store.definitions.planning import plan_then_write
from clusterbook.store.definitions.proposals import Proposal
from clusterbook.store.definitions.seen import require_newest
from clusterbook.store.machines import hosts
from clusterbook.store.names import Key


@dataclass(frozen=True)
class _Plan:
    caller: Caller
    saves: list[NewVersion]
    result: Replacement

    @property
    def has_writes(self) -> bool:
        return any(save.has_writes for save in self.saves)

    def write(self, session: Session) -> None:
        new_versions.write_all(session, self.caller, self.saves)


def replace(
    database: Database,
    caller: Caller,
    old: str,
    new: str,
    names: Collection[str] | None,
    *,
    seen: Mapping[str, str] | None = None,
    message: str = "",
    dry_run: bool = False,
) -> Replacement:
    """In the named clusters, or with None in all that the caller may change. If one is refused, all are.

    `seen` has each cluster's `base` from a dry run. With it, nothing is saved that the dry run did not show.
    """
    caller.require("reader" if dry_run else "editor")
    role: Role = "editor" if caller.may("editor") else "reader"
    old, new = plain_host(read_host(old)), read_host(new)
    if old == plain_host(new):
        raise bad_parameter(f"The old host and the new one are both {old}.")
    chosen = _using(database, caller, role, old) if names is None else set(names)
    keys = [Key("clusters", name) for name in sorted(chosen)]
    for key in keys:
        caller.require(role, key)
    why = message or f"Replace {old} with {new}"

    def make_plan(session: Session) -> _Plan:
        uses = [use for use in hosts.uses(session, caller, old) if use["cluster"] in chosen]
        with_old_host = {use["cluster"] for use in uses if use["newest"]}
        if names is not None:
            for key in keys:
                if key.name not in with_old_host:
                    versions.find_record(session, key)  # Raises if the name is misspelt, or archived.
        saves, items = [], []
        for batch in batches([key for key in keys if key.name in with_old_host]):
            stored = newest_of_each(session, batch)
            for key in batch:
                newest = stored[key]
                if seen is not None:
                    _require_seen(key, newest, seen)
                proposal = _proposal(key, newest, old, new)
                save = new_versions.plan(caller, key, newest, proposal, message=why, dry_run=dry_run)
                saves.append(save)
                items.append(_item(newest, save))
        return _Plan(caller, saves, {"items": items, "labels": _labels(uses), "launches": _launches(uses)})

    return plan_then_write(database, keys, make_plan).result


def _using(database: Database, caller: Caller, role: Role, host: str) -> set[str]:
    with database.read() as session:
        names = {use["cluster"] for use in hosts.uses(session, caller, host)}
    return {name for name in names if caller.may(role, Key("clusters", name))}


def _require_seen(key: Key, newest: Newest, seen: Mapping[str, str]) -> None:
    if key.name not in seen:
        raise Stale(
            f"The {key} uses the host too, in version {newest.version.number} by {newest.version.author}, "
            "and was not in the preview. Nothing was saved."
        )
    require_newest(key, newest.version, {seen[key.name]})


def _proposal(key: Key, newest: Newest, old: str, new: str) -> Proposal:
    server_def = deepcopy(newest.message)
    replace_host(server_def, old, new)
    try:
        return proposals.from_input(key, newest, Imported(server_def))
    except Invalid as error:
        findings = [each | {"message": f"In the {key}: {each['message']}"} for each in error.findings]
        raise Invalid(f"In the {key}: {error}", findings) from None


def _item(newest: Newest, save: NewVersion) -> ReplacedCluster:
    return {
        "cluster": save.key.name,
        "version": save.saved.version.number,
        "base": newest.version.stamp,
        "changes": save.saved.changes,
        "findings": save.saved.findings,
    }


def _labels(uses: list[HostUse]) -> list[LabelOnHost]:
    distinct = {(use["cluster"], label, use["version"]) for use in uses for label in use["labels"]}
    return [
        LabelOnHost(cluster=name, label=label, version=number) for name, label, number in sorted(distinct)
    ]


def _launches(uses: list[HostUse]) -> list[LaunchOnHost]:
    distinct = {(use["cluster"], launch) for use in uses for launch in use["launches"]}
    return [LaunchOnHost(cluster=name, launch=launch) for name, launch in sorted(distinct)]
