"""Points a manifest's labels at its version. For a protected label it opens a request instead."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from clusterbook.api_types.records import LabelMove
from clusterbook.errors import Conflict
from clusterbook.store import labels, protections, reviews, versions
from clusterbook.store.access import Caller
from clusterbook.store.names import Key
from clusterbook.store.tables.reviews import LabelRequest


def plan(
    session: Session, key: Key, wanted: Sequence[str], number: int, is_created: bool, ask_again: bool
) -> list[LabelMove]:
    """Without `ask_again`, a request that was rejected or withdrawn is not opened a second time."""
    current = versions.labels_of(session, key) if wanted and not is_created else {}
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
    """Whether there is anything to write, as there is not once a request has been opened."""
    return move["request"] is None


def require_on_base(session: Session, key: Key, moves: list[LabelMove], base: int) -> None:
    """A save carries a label along from the version that it builds on, but takes none from elsewhere."""
    for move in moves:
        if move["state"] == "moved" and move["before"] not in (None, base):
            last = labels.last_change(session, key, move["label"])
            raise Conflict(
                f'The label "{move["label"]}" names version {move["before"]}, '
                f"where {last and last.actor} put it, so nothing was saved. "
                "Take it out of the manifest, or force the save."
            )


def write(session: Session, caller: Caller, key: Key, moves: list[LabelMove], message: str) -> None:
    """Fills in the number of each request that it opens."""
    for move in filter(is_due, moves):
        if move["state"] == "moved":
            labels.move(session, caller, key, move["label"], move["version"], expected=move["before"])
        else:
            move["request"] = reviews.ask(session, caller, key, move["label"], move["version"], message)["id"]
