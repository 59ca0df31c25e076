"""Adds versions: saves and rollbacks."""

import hashlib
import json
import time
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import cast

from sqlmodel import Session

from clusterbook.api_types.common import Finding, Strategy
from clusterbook.api_types.records import Change
from clusterbook.definition.diff import diff, summarise
from clusterbook.definition.draft import Draft, prepare
from clusterbook.definition.importers import Imported
from clusterbook.errors import BaseRequired, NotFound, Stale
from clusterbook.findings import Report, bad_parameter, refusal
from clusterbook.store import audit, versions
from clusterbook.store.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.names import LATEST, Key, check_text
from clusterbook.store.tables.records import Content, Record, Version
from clusterbook.text import listing, quote
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import task_count

_QUICK_SECONDS, _PATIENCE_SECONDS = 0.2, 20
ANY = "*"
# The stamps of the versions that a writer has seen, or ANY. None when it does not say.
SeenStamps = Collection[str] | None


@dataclass(frozen=True)
class Saved:
    version: Version
    message: Message
    body: bytes
    findings: list[Finding]
    changes: list[Change]
    is_new_version: bool
    created: bool


@dataclass(frozen=True)
class _Newest:
    version: Version
    message: Message
    archived: bool


def save(
    database: Database,
    caller: Caller,
    key: Key,
    imported: Imported,
    *,
    seen_stamps: SeenStamps = None,
    message: str = "",
    strategy: Strategy | None = None,
    profile: str | None = None,
    dry_run: bool = False,
) -> Saved:
    caller.require("editor", key)
    if key.kind == "profiles" and (strategy or profile is not None):
        raise bad_parameter("Only a cluster has a strategy or a profile. Leave them out.")

    def propose(session: Session, newest: _Newest | None) -> tuple[Version, Draft]:
        source = None if profile is None else _find_profile(session, profile)
        chosen = strategy or cast(Strategy | None, newest and newest.version.strategy) or "server"
        draft = prepare(
            imported,
            chosen,
            newest.message if newest else None,
            source and versions.message_of(session, source),
        )
        version = _describe(key, caller, message, draft)
        if key.kind == "clusters":
            version.strategy, version.task_count = chosen, task_count(draft.message)
            if source:
                version.profile_name, version.profile_version = source.name, source.number
            elif newest and _transport(draft.message) == _transport(newest.message):
                version.profile_name = newest.version.profile_name
                version.profile_version = newest.version.profile_version
        return version, draft

    return _add(database, caller, key, "save", propose, seen_stamps, needs_base=not dry_run, dry_run=dry_run)


def rollback(
    database: Database,
    caller: Caller,
    key: Key,
    ref: str,
    *,
    seen_stamps: SeenStamps = None,
    message: str = "",
) -> Saved:
    """A new version with the old one's very bytes, strategy and profile. It also undoes archiving."""
    caller.require("editor", key)

    def propose(session: Session, _: _Newest | None) -> tuple[Version, Draft]:
        old = versions.find(session, key, ref, archived_too=True)
        body = versions.body_of(session, old)
        draft = Draft(versions.decode(old, body), body, old.findings, old.findings)
        version = _describe(key, caller, message or f"Roll back to version {old.number}", draft)
        version.sqlmodel_update(
            old.model_dump(include={"strategy", "profile_name", "profile_version", "task_count"})
        )
        return version, draft

    return _add(database, caller, key, "rollback", propose, seen_stamps, needs_base=False, dry_run=False)


def _find_profile(session: Session, source: str) -> Version:
    name, at, ref = source.partition("@")
    try:
        return versions.find(session, Key("profiles", name), ref if at else LATEST)
    except NotFound as missing:
        raise refusal("profile_unknown", "/default_session_config/rpc_options", str(missing)) from None


def _transport(server_def: Message) -> Message:
    return server_def.default_session_config.rpc_options


def _describe(key: Key, caller: Caller, message: str, draft: Draft) -> Version:
    check_text("message", message)
    return Version(
        kind=key.kind,
        name=key.name,
        number=0,
        sha256=hashlib.sha256(draft.body).hexdigest(),
        author=caller.name,
        message=message,
        created_at=now(),
        task_count=0,
        summary=[],
        findings=draft.stored_findings,
    )


def _add(
    database: Database,
    caller: Caller,
    key: Key,
    action: str,
    propose: Callable[[Session, _Newest | None], tuple[Version, Draft]],
    seen_stamps: SeenStamps,
    needs_base: bool,
    dry_run: bool,
) -> Saved:
    """Works the version out before taking the write lock, which new launches wait for too.

    If the record moves meanwhile, slow work is done again outside the lock, until that would starve it.
    """

    def plan(session: Session) -> tuple[Saved, Content | None]:
        newest = _newest(session, key)
        version, draft = propose(session, newest)
        exists = newest is not None and not newest.archived
        if newest and exists and _what_is_stored(version) == _what_is_stored(newest.version):
            return Saved(newest.version, draft.message, draft.body, draft.findings, [], False, False), None
        _check_base(key, newest.version if newest and exists else None, seen_stamps, needs_base)
        before = versions.values_of(newest.version, newest.message) if newest else {}
        changes = diff(before, versions.values_of(version, draft.message))
        findings = draft.findings
        if newest and newest.archived:
            changes.insert(0, {"path": "state", "before": "archived", "after": "restored"})
            findings = findings + _revived_labels(session, key)
        elif not newest and not changes:  # A profile with every option at its default.
            changes.append({"path": "state", "before": None, "after": "created"})
        version.number = newest.version.number + 1 if newest else 1
        version.summary = summarise(changes, most=5)
        saved = Saved(version, draft.message, draft.body, findings, changes, True, not exists)
        return saved, None if dry_run else _pack(saved)

    patient_until = time.monotonic() + _PATIENCE_SECONDS
    while True:
        started = time.monotonic()
        with database.read() as session:
            seen = _state(session, key)
            saved, content = plan(session)
        if content is None:
            return saved
        is_quick = time.monotonic() - started < _QUICK_SECONDS
        with database.write() as session:
            if _state(session, key) != seen:
                if not is_quick and time.monotonic() < patient_until:
                    continue
                saved, content = plan(session)
            if content is not None:
                _insert(session, caller, action, saved.version, content)
        return saved


def _insert(session: Session, caller: Caller, action: str, version: Version, content: Content) -> None:
    version.created_at = now()
    session.add_all([version, content])
    session.merge(Record(kind=version.kind, name=version.name, newest=version.number, archived=False))
    audit.append(
        session, caller, action, version.kind, version.name, version.number, audit.version_detail(version)
    )


def _state(session: Session, key: Key) -> tuple[int, bool] | None:
    record = session.get(Record, (key.kind, key.name))
    return (record.newest, record.archived) if record else None


def _newest(session: Session, key: Key) -> _Newest | None:
    if state := _state(session, key):
        version = versions.numbered(session, key, state[0])
        return _Newest(version, versions.message_of(session, version), state[1])
    return None


def _revived_labels(session: Session, key: Key) -> list[Finding]:
    """Whoever uses an archived name again may not know what its labels still name."""
    report = Report()
    if labels := versions.labels_of(session, key):
        report.warning(
            "labels_revived",
            "",
            f"This restores the archived {key}, whose labels still name old versions: {listing(labels)}. "
            "Move or remove them.",
        )
    return report.findings


def _what_is_stored(version: Version) -> tuple[str | None, ...]:
    return version.sha256, version.strategy, version.profile


def _check_base(key: Key, newest: Version | None, seen_stamps: SeenStamps, needs_base: bool) -> None:
    if newest is None:
        if seen_stamps is not None:
            raise Stale(f"There is no {key}, or it is archived. Save without If-Match to create it.")
    elif seen_stamps is None:
        if needs_base:
            raise BaseRequired(
                f"The {key} exists, at version {newest.number}. "
                "Send If-Match with the ETag of the version that you edited, or * to overwrite it."
            )
    elif ANY not in seen_stamps and newest.stamp not in seen_stamps:
        note = f" ({quote(newest.message)})" if newest.message else ""
        raise Stale(
            f"The {key} is at version {newest.number}, saved by {newest.author}{note}, "
            "which is not the one that you edited. Get it and make your change again."
        )


def _pack(saved: Saved) -> Content:
    version = saved.version
    paths = json.dumps([change["path"] for change in saved.changes if change["after"] is not None])
    return Content(
        kind=version.kind,
        name=version.name,
        number=version.number,
        changed_paths=zlib.compress(paths.encode(), 1),
        body=zlib.compress(saved.body, 3),
    )
