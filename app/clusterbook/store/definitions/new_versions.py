"""Adds versions, in two steps that can each be part of a larger transaction.

`plan` does the slow work and only reads. `write_all` stores the result, under the write lock.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, update

from clusterbook.api_types.common import Finding
from clusterbook.api_types.records import Change, LabelMove
from clusterbook.definition.diff import summarise
from clusterbook.findings import Report
from clusterbook.store.audit_log import audit
from clusterbook.store.audit_log.actions import Action
from clusterbook.store.callers.access import Caller
from clusterbook.store.clock import now
from clusterbook.store.definitions import archive, labels, versions
from clusterbook.store.definitions.batches import batches
from clusterbook.store.definitions.newest import Newest
from clusterbook.store.definitions.proposals import Proposal
from clusterbook.store.machines import host_index
from clusterbook.store.manifests import manifest_labels
from clusterbook.store.names import Key, check_text
from clusterbook.store.tables.records import Content, Record, Version
from clusterbook.text import listing
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import task_count

_SUMMARY_LINES = 5


@dataclass(frozen=True)
class Saved:
    """The outcome of a save. If it changes nothing, `version` is the one that was newest already."""

    version: Version
    message: Message
    body: bytes
    findings: list[Finding]
    changes: list[Change]
    is_new_version: bool
    created: bool  # The record was absent or archived.
    restored: bool = False
    label_moves: list[LabelMove] = field(default_factory=list)


class NewVersion:
    """A save that is worked out, with its rows ready to store and the labels that it moves."""

    def __init__(self, caller: Caller, key: Key, saved: Saved, dry_run: bool) -> None:
        self.caller, self.key, self.saved = caller, key, saved
        self._dry_run = dry_run
        if saved.is_new_version and not dry_run:
            self.content = _content(saved)
            self.host_rows = host_index.rows_of(saved.version, saved.message)

    def add_labels(
        self, session: Session, newest: Newest | None, wanted: Sequence[str], ask_again: bool
    ) -> None:
        """Plans to point these labels at the version."""
        current = newest.labels if newest and not newest.archived else {}
        number = self.saved.version.number
        self.saved.label_moves.extend(
            manifest_labels.plan(session, self.key, current, wanted, number, ask_again)
        )

    @property
    def has_writes(self) -> bool:
        moves = self.saved.label_moves
        return not self._dry_run and (self.saved.is_new_version or any(map(manifest_labels.is_due, moves)))

    def write(self, session: Session) -> None:
        write_all(session, self.caller, [self])


def write_all(session: Session, caller: Caller, plans: Iterable[NewVersion]) -> None:
    """Each record must be as it was when it was planned, which `planning.plan_then_write` sees to."""
    for batch in batches([plan for plan in plans if plan.has_writes]):
        _write_batch(session, caller, batch)


def _write_batch(session: Session, caller: Caller, plans: Sequence[NewVersion]) -> None:
    """Goes table by table, so that it takes few statements and the lock is soon free again."""
    for plan in plans:
        caller.require("editor", plan.key)
        if plan.saved.restored:
            archive.reopen(session, caller, plan.key)
    adding = [plan for plan in plans if plan.saved.is_new_version]
    for plan in adding:
        _add(session, plan)
    existing_records = [
        {"kind": plan.key.kind, "name": plan.key.name, "newest": plan.saved.version.number}
        for plan in adding
        if plan.saved.version.number > 1
    ]
    if existing_records:
        session.exec(update(Record), params=existing_records)

    labels.point_all(
        session,
        caller,
        [
            (plan.key, move["label"], move["version"])
            for plan in plans
            for move in plan.saved.label_moves
            if move["state"] == "moved"
        ],
    )
    manifest_labels.open_requests(
        session,
        caller,
        [(plan.key, move, plan.saved.version.message) for plan in plans for move in plan.saved.label_moves],
    )

    host_index.add(session, [row for plan in adding for row in plan.host_rows])
    host_index.drop_unused(session, [plan.key for plan in plans if plan.saved.version.number > 1])


def _add(session: Session, plan: NewVersion) -> None:
    key, version = plan.key, plan.saved.version
    version.created_at = now()
    if version.number == 1:
        session.add(Record(kind=key.kind, name=key.name, newest=1))
    session.add_all([version, plan.content])
    action: Action = "rollback" if version.rollback_of else "save"
    audit.append(
        session, plan.caller, action, key.kind, key.name, version.number, audit.version_detail(version)
    )


def plan(
    caller: Caller,
    key: Key,
    newest: Newest | None,
    proposal: Proposal,
    *,
    message: str,
    dry_run: bool = False,
    rollback_of: int | None = None,
) -> NewVersion:
    check_text("message", message)
    draft = proposal.draft
    version = Version(
        kind=key.kind,
        name=key.name,
        number=newest.version.number + 1 if newest else 1,
        sha256=hashlib.sha256(draft.body).hexdigest(),
        author=caller.name,
        message=message,
        created_at=now(),
        strategy=proposal.strategy,
        profile_name=proposal.profile_name,
        profile_version=proposal.profile_version,
        rollback_of=rollback_of,
        task_count=task_count(draft.message) if key.kind == "clusters" else 0,
        takes_rest=proposal.takes_rest,
        summary=[],
        findings=draft.stored_findings,
    )
    restored = newest is not None and newest.archived
    if newest and not restored and version.holds_the_same(newest.version):
        unchanged = Saved(
            newest.version, draft.message, draft.body, draft.findings, [], is_new_version=False, created=False
        )
        return NewVersion(caller, key, unchanged, dry_run)

    changes = _changes(newest, version, draft.message)
    version.summary = summarise(changes, most=_SUMMARY_LINES)
    if rollback_of and not message:
        version.message = f"Roll back to version {rollback_of}"
    elif rollback_of:
        version.summary.insert(0, f"Rolled back to version {rollback_of}")
    saved = Saved(
        version,
        draft.message,
        draft.body,
        draft.findings + (_lost_labels(key, newest.labels) if newest and restored else []),
        changes,
        is_new_version=True,
        created=newest is None or restored,
        restored=restored,
    )
    return NewVersion(caller, key, saved, dry_run)


def _changes(newest: Newest | None, version: Version, message: Message) -> list[Change]:
    changes = versions.changes((newest.version, newest.message) if newest else None, version, message)
    if newest and newest.archived:
        changes.insert(0, {"path": "state", "before": "archived", "after": "restored"})
    elif not newest and not changes:  # A profile with every option at its default.
        changes.append({"path": "state", "before": None, "after": "created"})
    return changes


def _lost_labels(key: Key, labels: dict[str, int]) -> list[Finding]:
    report = Report()
    if labels:
        report.warning(
            "labels_dropped",
            "",
            f"This takes the {key} out of the archive without its labels: {listing(labels)}. "
            "Only restoring it brings them back.",
        )
    return report.findings


def _content(saved: Saved) -> Content:
    version = saved.version
    paths = json.dumps([change["path"] for change in saved.changes if change["after"] is not None])
    return Content(
        kind=version.kind,
        name=version.name,
        number=version.number,
        changed_paths=zlib.compress(paths.encode(), 1),
        body=zlib.compress(saved.body, 3),
    )
