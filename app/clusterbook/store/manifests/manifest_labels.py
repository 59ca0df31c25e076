"""Decides how a manifest's labels get to its version: by a move, or by a request if they are protected."""

from collections.abc import Iterable, Sequence

from sqlmodel import Session, col, select

from clusterbook.api_types.records import LabelMove
from clusterbook.errors import Conflict
from clusterbook.store.callers.access import Caller
from clusterbook.store.definitions import labels, protections, reviews, versions
from clusterbook.store.names import Key
from clusterbook.store.tables.reviews import LabelRequest


def plan(
    session: Session, key: Key, current: dict[str, int], wanted: Sequence[str], number: int, ask_again: bool
) -> list[LabelMove]:
    """Without `ask_again`, a request that was rejected or withdrawn is not opened a second time."""
    moves = [
        LabelMove(label=label, before=current.get(label), version=number, state="moved", request=None)
        for label in wanted
        if current.get(label) != number
    ]
    protected = protections.labels_of(session, key) if moves else set()
    for move in moves:
        if move["label"] not in protected:
            continue
        move["state"] = "requested"
        earlier = _last_request(session, key, move)
        if earlier and earlier.state == "open":
            move["request"] = earlier.id
        elif earlier and earlier.state in ("rejected", "withdrawn") and not ask_again:
            move["state"], move["request"] = "declined", earlier.id
    return moves


def _last_request(session: Session, key: Key, move: LabelMove) -> LabelRequest | None:
    same_move = select(LabelRequest).where(
        versions.belongs(LabelRequest, key),
        LabelRequest.label == move["label"],
        LabelRequest.version == move["version"],
    )
    return session.exec(same_move.order_by(col(LabelRequest.id).desc()).limit(1)).first()


def is_due(move: LabelMove) -> bool:
    """Whether there is anything to write. There is not if the move already has a request."""
    return move["request"] is None


def require_on_base(session: Session, key: Key, moves: list[LabelMove], base: int) -> None:
    """A save may move a label only from the version that it builds on. Any other was chosen on purpose."""
    for move in moves:
        if move["state"] == "moved" and move["before"] not in (None, base):
            last = labels.last_change(session, key, move["label"])
            who = last.actor if last else "someone"
            raise Conflict(
                f'The label "{move["label"]}" names version {move["before"]}, '
                f"where {who} put it, so nothing was saved. "
                "Take it out of the manifest, or force the save."
            )


def open_requests(session: Session, caller: Caller, moves: Iterable[tuple[Key, LabelMove, str]]) -> None:
    """Takes each move with its record and message, and fills in the number of any request that it opens."""
    due = [
        (key, move, message) for key, move, message in moves if move["state"] == "requested" and is_due(move)
    ]
    askings = [
        reviews.Asking(key, move["label"], move["before"], move["version"], message)
        for key, move, message in due
    ]
    for (_, move, _), request in zip(due, reviews.ask_all(session, caller, askings), strict=True):
        move["request"] = request.id
