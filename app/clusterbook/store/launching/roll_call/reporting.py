"""Takes in what a member says of itself, after it has joined."""

import signal
from dataclasses import dataclass

from clusterbook.api_types.launches import MAX_NOTES, Report
from clusterbook.errors import Conflict, Forbidden
from clusterbook.store.launching.roll_call import causes, progress
from clusterbook.store.launching.roll_call.joining import fail_member, refuse_if_over
from clusterbook.store.launching.roll_call.ledger import ALIVE, Ledger, Plan, advance
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.tables.roll_calls import Member, members

# The first this many tasks that fail keep their output, and as many that succeed. The rest would repeat it.
_TAILS_KEPT = 100
_NO_REASON = "it gave no reason"
_SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}


@dataclass(slots=True)
class Statement:
    task: str
    process: str
    report: Report
    peer: str | None  # The seat that it could not reach.


def take(ledger: Ledger, plan: Plan, statement: Statement) -> Member:
    report = statement.report
    member = ledger.member(statement.task, statement.process)
    if member is None:
        raise Forbidden(
            f"That `process` has not joined this launch as {statement.task}. Only members report."
        )
    ledger.heard_from(member)
    _add_notes(member, report.get("notes", []))
    attempt = ledger.attempt_of(member)
    if member.is_replaced:
        raise Conflict(f"Another process has joined as {member.task} since this one did.")
    if member.state == "lost" and attempt.stage == "started":  # It was only out of reach.
        ledger.move(member, "proved")

    if report["event"] == "exited":
        _exit(ledger, plan, member, report)
        return member
    if report["event"] == "failed":
        raise Conflict(_fail(ledger, member, statement))
    if report["event"] == "proved" and member.state == "joined" and attempt.stage == "proving":
        ledger.move(member, "proved")
    elif report["event"] == "beat" and statement.peer and (peer := ledger.in_seat(statement.peer)):
        member.fault = causes.unreachable(peer, member, report.get("reason", _NO_REASON))
    elif report["event"] == "gave_up" and attempt.state == "gathering":
        _give_up(ledger, plan, member)
    advance(ledger, plan, attempt)
    refuse_if_over(ledger, member)
    return member


def _add_notes(member: Member, notes: list[str]) -> None:
    if notes:
        known = member.notes.split("\n") if member.notes else []
        member.notes = "\n".join(list(dict.fromkeys(known + notes))[:MAX_NOTES])


def _fail(ledger: Ledger, member: Member, statement: Statement) -> str:
    """Returns the cause that the member is to give."""
    reason, attempt = statement.report.get("reason", _NO_REASON), ledger.attempt_of(member)
    peer = ledger.in_seat(statement.peer) if statement.peer and attempt.state == "gathering" else None
    cause = causes.unreachable(peer, member, reason) if peer else causes.could_not_start(member, reason)
    fail_member(ledger, peer or member, cause)
    return Progress.of(attempt).refusal or cause


def _give_up(ledger: Ledger, plan: Plan, member: Member) -> None:
    attempt = ledger.attempt_of(member)
    ledger.save()  # The next query must see who has joined in this very batch.
    tasks = progress.holding_up(ledger.session, plan.pin, plan.roster, Progress.of(attempt))
    seated = progress.seated_in(plan.pin.name, plan.pin.launch, attempt.number)
    diallers = ledger.load(seated, members.c.state == "joined", members.c.fault.is_not(None))
    # A dial that keeps failing says more than the list of those that it holds up.
    fault = diallers[0].fault if diallers else None
    cause = fault or causes.overdue(tasks, attempt.stage == "joining", member)
    if not member.is_awaited:  # The others do not need it, so they wait on.
        ledger.move(member, "stopped")
        raise Conflict(cause)
    ledger.fail(attempt, cause)


def _exit(ledger: Ledger, plan: Plan, member: Member, report: Report) -> None:
    if member.state not in ALIVE:
        return
    attempt = ledger.attempt_of(member)
    if number := report.get("signal"):
        member.exit_code, member.signal = 128 + number, _SIGNAL_NAMES.get(number, f"signal {number}")
    else:
        member.exit_code = report.get("exit_code")
    if attempt.stage != "started":
        fail_member(ledger, member, causes.could_not_start(member, "it ended during the roll call"))
    elif not member.exit_code:
        ledger.move(member, "succeeded")
        attempt.chief_is_done |= plan.has_parameter_servers and member.task == "chief/0"
    elif attempt.chief_is_done:
        ledger.move(member, "stopped")
    else:
        fail_member(ledger, member, causes.exited(member))
    if attempt.counts[member.state] <= _TAILS_KEPT:
        member.tail = report.get("tail") or None
    ledger.settle(attempt)
