"""The ways to add one version to a record: a save, a rollback and a copy."""

from sqlmodel import Session

from clusterbook.api_types.common import LATEST, Strategy
from clusterbook.definition.importers import Imported
from clusterbook.errors import BaseRequired, Conflict, Stale
from clusterbook.findings import bad_parameter, refusal
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import new_versions, proposals, versions
from clusterbook.store.definitions.new_versions import NewVersion, Saved
from clusterbook.store.definitions.newest import Newest, newest_of
from clusterbook.store.definitions.planning import plan_then_write
from clusterbook.store.definitions.seen import ANY, SeenStamps, require_newest
from clusterbook.store.manifests import manifest_labels
from clusterbook.store.names import Key

__all__ = ["Saved", "copy", "rollback", "save"]


def save(
    database: Database,
    caller: Caller,
    key: Key,
    imported: Imported,
    *,
    seen_stamps: SeenStamps = None,
    seen_archived: bool | None = None,
    message: str = "",
    strategy: Strategy | None = None,
    profile: str | None = None,
    dry_run: bool = False,
) -> Saved:
    """`seen_stamps` and `seen_archived` say what the writer saw. If that is no longer so, it is Stale."""
    caller.require("reader" if dry_run else "editor", key)
    if key.kind == "profiles" and (strategy or profile is not None):
        raise bad_parameter("Only a cluster has a strategy or a profile. Leave them out.")
    if imported.name not in (None, key.name):
        raise refusal(
            "manifest_name",
            "/name",
            f'The manifest describes "{imported.name}", not "{key.name}". Change one of the two names.',
        )
    profile = imported.profile if profile is None else profile

    def make_plan(session: Session) -> NewVersion:
        newest = newest_of(session, key)
        checked, source = proposals.with_profile(session, imported, profile)
        proposal = proposals.from_input(key, newest, checked, strategy, source)
        plan = new_versions.plan(caller, key, newest, proposal, message=message, dry_run=dry_run)
        if plan.saved.is_new_version:  # A save that changes nothing overwrites nothing, even if it is stale.
            _require_seen(key, newest, seen_stamps, seen_archived)
            if newest and not newest.archived and seen_stamps is None and not dry_run:
                raise BaseRequired(
                    f"The {key} exists, at version {newest.version.number}. "
                    "Send If-Match with the ETag of the version that you edited, or * to overwrite it."
                )
        plan.add_labels(session, newest, imported.labels, ask_again=True)
        if newest and not dry_run and ANY not in (seen_stamps or ()):
            manifest_labels.require_on_base(session, key, plan.saved.label_moves, newest.version.number)
        return plan

    return plan_then_write(database, [key], make_plan).saved


def rollback(
    database: Database,
    caller: Caller,
    key: Key,
    ref: str,
    *,
    seen_stamps: SeenStamps = None,
    seen_archived: bool | None = None,
    message: str = "",
) -> Saved:
    """A new version with the old one's exact bytes, strategy and profile. It also undoes archiving."""
    caller.require("editor", key)

    def make_plan(session: Session) -> NewVersion:
        old = versions.find(session, key, ref, archived_too=True)
        newest, proposal = newest_of(session, key), proposals.from_version(session, old)
        plan = new_versions.plan(caller, key, newest, proposal, message=message, rollback_of=old.number)
        if plan.saved.is_new_version:
            _require_seen(key, newest, seen_stamps, seen_archived)
        return plan

    return plan_then_write(database, [key], make_plan).saved


def copy(
    database: Database,
    caller: Caller,
    key: Key,
    new_name: str,
    ref: str = LATEST,
    message: str = "",
) -> Saved:
    """A new record whose first version has that one's exact bytes, strategy and profile."""
    new_key = Key(key.kind, new_name)
    caller.require("reader", key)
    caller.require("editor", new_key)

    def make_plan(session: Session) -> NewVersion:
        original = versions.find(session, key, ref, archived_too=ref != LATEST)
        if taken := newest_of(session, new_key):
            where = ", in the archive" if taken.archived else ""
            raise Conflict(f"There is already a {new_key}{where}. Choose another name.")
        why = message or f"Copy of {key.name}, version {original.number}"
        proposal = proposals.from_version(session, original)
        return new_versions.plan(caller, new_key, None, proposal, message=why)

    return plan_then_write(database, [new_key], make_plan).saved


def _require_seen(
    key: Key, newest: Newest | None, seen_stamps: SeenStamps, seen_archived: bool | None
) -> None:
    if seen_stamps is None and seen_archived is None:
        return
    if newest is None:
        raise Stale(f"There is no {key}. Save without If-Match to create it.")
    if newest.archived and not seen_archived:
        raise Stale(f"The {key} is archived. Restore it first, or save without If-Match to create it anew.")
    if seen_archived and not newest.archived:
        raise Stale(f"The {key} has been restored since you saw it. Look at it again.")
    require_newest(key, newest.version, seen_stamps)
