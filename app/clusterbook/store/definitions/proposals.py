"""What a new version is to hold: a checked input, or the exact bytes of an old version."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import cast

from sqlmodel import Session

from clusterbook.api_types.common import LATEST, Strategy
from clusterbook.definition.draft import Draft, prepare
from clusterbook.definition.importers import Imported
from clusterbook.errors import NotFound
from clusterbook.store.definitions import versions
from clusterbook.store.definitions.newest import Newest
from clusterbook.store.names import Key
from clusterbook.store.tables.records import Version
from clusterbook.wire import addresses
from clusterbook.wire.schema import Message


@dataclass(frozen=True)
class Profile:
    """The version of a profile whose options a cluster takes."""

    name: str
    number: int
    options: Message


@dataclass(frozen=True)
class Proposal:
    draft: Draft
    strategy: str | None = None
    profile_name: str | None = None
    profile_version: int | None = None

    @property
    def takes_rest(self) -> bool:
        """Whether it is a cluster with a job that ends in `+`."""
        message = self.draft.message
        jobs = message.cluster.job if message.DESCRIPTOR.name == "ServerDef" else ()
        return any(addresses.takes_rest(job.tasks[max(job.tasks)]) for job in jobs if job.tasks)


def with_profile(
    session: Session, imported: Imported, name_and_ref: str | None
) -> tuple[Imported, Profile | None]:
    """Finds the profile NAME or NAME@REF. If there is none, that is added to the input's errors."""
    if name_and_ref is None:
        return imported, None
    name, at, ref = name_and_ref.partition("@")
    # The manifest of a stored version must apply even after its profile has been archived.
    archived_too = imported.form == "manifest" and ref.isdigit()
    try:
        version = versions.find(session, Key("profiles", name), ref if at else LATEST, archived_too)
    except NotFound as missing:
        report = deepcopy(imported.report)
        pointer = "/profile" if imported.form == "manifest" else "/default_session_config/rpc_options"
        report.error("profile_unknown", pointer, str(missing))
        return replace(imported, report=report), None
    return imported, Profile(name, version.number, versions.message_of(session, version))


def from_input(
    key: Key,
    newest: Newest | None,
    imported: Imported,
    strategy: Strategy | None = None,
    profile: Profile | None = None,
) -> Proposal:
    """Raises Invalid unless the input can be saved.

    A manifest describes the whole version. Other inputs keep the newest version's strategy and profile.
    """
    if key.kind == "profiles":
        return Proposal(prepare(imported))
    strategy = strategy or imported.strategy
    if strategy is None:
        strategy = cast(Strategy, newest.version.strategy) if newest else "server"
    draft = prepare(
        imported, strategy, newest.message if newest else None, profile.options if profile else None
    )
    if profile:
        return Proposal(draft, strategy, profile.name, profile.number)
    if newest and imported.form != "manifest" and _rpc_options(draft.message) == _rpc_options(newest.message):
        return Proposal(draft, strategy, newest.version.profile_name, newest.version.profile_version)
    return Proposal(draft, strategy)


def from_version(session: Session, old: Version) -> Proposal:
    """The bytes are neither checked nor encoded again, so the digest stays the same."""
    body = versions.body_of(session, old)
    draft = Draft(versions.decode(old, body), body, old.findings, old.findings)
    return Proposal(draft, old.strategy, old.profile_name, old.profile_version)


def _rpc_options(server_def: Message) -> Message:
    return server_def.default_session_config.rpc_options
