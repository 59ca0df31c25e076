"""Applies many joins and reports of one launch in one transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from clusterbook.errors import ClusterbookError
from clusterbook.store.database import Database
from clusterbook.store.launching.roll_call import joining, reporting
from clusterbook.store.launching.roll_call.joining import Arrival
from clusterbook.store.launching.roll_call.ledger import Ledger, Plan
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.launching.roll_call.reporting import Statement


class Applied(NamedTuple):
    newest: Progress | None
    outcomes: list[Progress | ClusterbookError]  # For each request: its member's attempt, or its refusal.


def apply(database: Database, plan: Plan, requests: Sequence[Arrival | Statement]) -> Applied:
    """The callers have been checked. A refusal is committed too, since it may have failed the attempt."""
    senders = [request.member if isinstance(request, Arrival) else request for request in requests]
    peers = {request.peer for request in requests if isinstance(request, Statement) and request.peer}
    endpoints = {request.member.endpoint for request in requests if isinstance(request, Arrival)}
    with database.write(exclusive=False) as session:
        ledger = Ledger(database, session, plan.pin)
        ledger.load_for(
            tasks={sender.task for sender in senders} | peers,
            processes={sender.process for sender in senders},
            endpoints=[endpoint for endpoint in endpoints if endpoint],
        )
        results = [_apply_one(ledger, plan, request) for request in requests]
        ledger.save()
    progress = {attempt.number: Progress.of(attempt) for attempt in ledger.attempts}
    return Applied(
        progress[ledger.newest.number] if ledger.newest else None,
        [progress[result] if isinstance(result, int) else result for result in results],
    )


def _apply_one(ledger: Ledger, plan: Plan, request: Arrival | Statement) -> int | ClusterbookError:
    try:
        if isinstance(request, Arrival):
            return joining.join(ledger, plan, request).attempt
        return reporting.take(ledger, plan, request).attempt
    except ClusterbookError as refusal:
        return refusal.with_traceback(None)
