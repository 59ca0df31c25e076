"""Finds what people set by other means since the last apply, and a manifest would undo."""

from sqlmodel import Session, col, select

from clusterbook.api_types.records import LabelMove
from clusterbook.definition.undoing import Contents, Edit, edits, undone_edits
from clusterbook.store.audit_log import audit
from clusterbook.store.definitions import history, labels, versions
from clusterbook.store.definitions.new_versions import Saved
from clusterbook.store.definitions.newest import Newest
from clusterbook.store.names import Key
from clusterbook.store.tables.applies import LastApply
from clusterbook.store.tables.audit import AuditEntry
from clusterbook.store.tables.records import Version
from clusterbook.store.tables.reviews import LabelRequest
from clusterbook.text import listing, quote

# Older versions than these are taken as one step, and their authors are named together.
_VERSIONS_TOLD_APART = 30
_EDITS_SHOWN = 6


def undone(session: Session, key: Key, newest: Newest, last: LastApply | None, saved: Saved) -> list[str]:
    """A sentence for each change. If the record was never applied, all of its history is by other means."""
    if newest.archived:
        return [f"{_archiver(session, key)} archived it"]
    sentences = []
    applied = last.version if last else 0
    if saved.is_new_version and applied != newest.version.number:
        sentences += _undone_values(session, key, applied, newest.version, saved)
    keeps_values = not sentences
    for move in saved.label_moves:
        if keeps_values and move["before"] == newest.version.number:
            continue  # It only goes along from the version that this one builds on.
        if _undoes_label_move(session, key, last, move, saved):
            sentences.append(_who_moved(session, key, move))
    return sentences


def _undone_values(session: Session, key: Key, applied: int, newest: Version, saved: Saved) -> list[str]:
    """Finds what would be undone, then goes back through the versions to find who did each thing."""
    wanted, current = _wanted(saved), _contents(session, key, newest.number)
    undone_in_all = undone_edits(_contents(session, key, applied), current, wanted)
    unexplained = {edit.subject for edit in undone_in_all}
    if not applied:
        # Comparing with nothing at all shows no removals, so look for those of what the manifest adds.
        unexplained |= {edit.subject for edit in edits(current, wanted)}

    sentences: list[str] = []
    high, after = newest.number, current
    while unexplained and high > applied:
        low = high - 1 if newest.number - high < _VERSIONS_TOLD_APART else applied
        before = _contents(session, key, low)
        if lost := [edit for edit in undone_edits(before, after, wanted) if edit.subject in unexplained]:
            sentences.insert(0, _sentence(session, key, low, high, lost))
            unexplained -= {edit.subject for edit in lost}
        high, after = low, before
    # What no one version explains, such as a new order that took two to reach.
    if lost := [edit for edit in undone_in_all if edit.subject in unexplained]:
        sentences.append(_sentence(session, key, applied, newest.number, lost))
    return sentences


def _undoes_label_move(
    session: Session, key: Key, last: LastApply | None, move: LabelMove, saved: Saved
) -> bool:
    """Not if the file has what the move brought, as when `prod` was put back and the commit then reverted."""
    as_applied, now = _label_as_applied(session, last, move["label"]), move["before"]
    if now == as_applied:
        return False
    if now is None:
        return True
    if as_applied is None:
        return not saved.version.holds_the_same(versions.numbered(session, key, now))
    return bool(
        undone_edits(_contents(session, key, as_applied), _contents(session, key, now), _wanted(saved))
    )


def _wanted(saved: Saved) -> Contents:
    return Contents(versions.values_of(saved.version, saved.message))


def _contents(session: Session, key: Key, number: int) -> Contents:
    if number == 0:
        return Contents({})
    version = versions.numbered(session, key, number)
    return Contents(versions.values_of(version, versions.message_of(session, version)))


def _sentence(session: Session, key: Key, low: int, high: int, lost: list[Edit]) -> str:
    what = "; ".join(edit.in_words[:300] for edit in lost[:_EDITS_SHOWN])
    if len(lost) > _EDITS_SHOWN:
        what += f"; and {len(lost) - _EDITS_SHOWN:,} more"
    if high - low > 1:
        return f"{listing(history.authors(session, key, low, high))}, in versions {low + 1} to {high}, {what}"
    version = versions.numbered(session, key, high)
    why = f" ({quote(version.message)})" if version.message else ""
    return f"{version.author}, in version {high}{why}, {what}"


def _label_as_applied(session: Session, last: LastApply | None, label: str) -> int | None:
    """Where the last apply left the label, or where the approval of one of its requests took it."""
    if last is None:
        return None
    approved = select(LabelRequest.version).where(
        col(LabelRequest.id).in_(last.requests), LabelRequest.label == label, LabelRequest.state == "approved"
    )
    # An approval outdates the label's other requests, so there is one at most.
    return (session.exec(approved).first() if last.requests else None) or last.labels.get(label)


def _who_moved(session: Session, key: Key, move: LabelMove) -> str:
    entry = labels.last_change(session, key, move["label"])
    who = entry.actor if entry else "someone"
    if move["before"] is None:
        return f'{who} removed the label "{move["label"]}"'
    return f'{who} moved the label "{move["label"]}" to version {move["before"]}'


def _archiver(session: Session, key: Key) -> str:
    actors = select(AuditEntry.actor).where(
        AuditEntry.record == key.name, AuditEntry.kind == key.kind, audit.action_without_index() == "archive"
    )
    return session.exec(actors.order_by(col(AuditEntry.sequence).desc()).limit(1)).one()
