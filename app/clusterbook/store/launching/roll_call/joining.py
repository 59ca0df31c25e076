"""Decides which attempt a process joins, or why it may not."""

from dataclasses import dataclass
from datetime import UTC, datetime

from clusterbook.errors import Conflict, Forbidden
from clusterbook.store.launching.roll_call import causes
from clusterbook.store.launching.roll_call.ledger import ALIVE, Ledger, Plan, advance
from clusterbook.store.launching.roll_call.progress import Progress
from clusterbook.store.tables.roll_calls import Attempt, Member
from clusterbook.text import plural

# For this long after a roll call fails, a task that was not in it is taken for a late one, not a new run.
_LATE_FOR = 900


class Late(Conflict):
    """The attempt failed before this task came. Nothing is recorded, so it may yet join the next."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds  # Since the failure.


@dataclass(slots=True)
class Arrival:
    member: Member
    size: int | None
    failure: str | None
    is_owner: bool  # Its token began the launch.
    moved_ref: str | None  # If its launch id was guessed and its ref has moved: where to, in words.
    may_linger: bool  # If it is late, it would wait a little for the next attempt to begin.


def join(ledger: Ledger, plan: Plan, arrival: Arrival) -> Member:
    member = ledger.member(arrival.member.task, arrival.member.process)
    if member:
        _refuse_if_displaced(ledger, member)
        ledger.heard_from(member)
    if member is None or ledger.attempt_of(member).was_overtaken:
        member = arrival.member
        _take_seat(ledger, plan, arrival)
    attempt = ledger.attempt_of(member)
    if arrival.failure:
        cause = causes.could_not_start(member, arrival.failure)
        fail_member(ledger, member, cause)
        if attempt.stage == "started" and attempt.cause != cause:
            member.notes = cause  # The board's cause is an earlier failure's.
        raise Conflict(Progress.of(attempt).refusal or cause)
    advance(ledger, plan, attempt)
    refuse_if_over(ledger, member)
    return member


def _refuse_if_displaced(ledger: Ledger, member: Member) -> None:
    """A newcomer to its seat was taken for this process's restart, but this process is still alive."""
    own, newest, holder = ledger.attempt_of(member), ledger.newest, ledger.in_seat(member.task)
    if newest and holder and holder is not member and (own is newest or own.was_overtaken):
        cause = causes.same_seat(member, holder)
        if newest.stage != "started":
            ledger.fail(newest, cause)
        raise Conflict(Progress.of(newest).refusal or cause)


def _take_seat(ledger: Ledger, plan: Plan, arrival: Arrival) -> None:
    member, attempt = arrival.member, ledger.newest
    holder = ledger.in_seat(member.task)
    if attempt:
        _refuse_intrusion(plan, attempt, holder, arrival)
    if attempt is None or _begins_next(plan, attempt, holder, arrival):
        if attempt and attempt.is_active:
            attempt.was_overtaken = attempt.state == "gathering"
            ledger.fail(attempt, causes.came_back(member))
        attempt = ledger.begin_attempt(plan.roster.seat_count())
        if plan.pin.is_from_0_1:  # Its tasks started with no roll call, and this one is coming back.
            attempt.stage = "started"
    elif attempt.stage != "started" and attempt.cause and arrival.may_linger:
        raise Late(attempt.cause, _seconds_since_change(attempt))

    if attempt.size is None and arrival.size is not None:
        attempt.size, attempt.seat_count = arrival.size, plan.roster.seat_count(arrival.size)
    rival = ledger.at_endpoint(member.endpoint)
    clash = causes.same_address(member, rival) if rival and rival.task != member.task else None
    if attempt.stage == "started":
        if clash:
            raise Conflict(clash)
        member.state = "proved"
        if member.task == attempt.culprit and not arrival.failure:
            attempt.culprit = None
        if member.task == "chief/0":
            attempt.chief_is_done = False
    ledger.seat(member)
    if clash:
        fail_member(ledger, member, clash)


def _refuse_intrusion(plan: Plan, attempt: Attempt, holder: Member | None, arrival: Arrival) -> None:
    """Refusals that leave the attempt as it is."""
    if arrival.moved_ref:
        refuse_reused_id(plan, Progress.of(attempt), arrival.moved_ref)
    if attempt.state == "gathering" and _differs_in_size(attempt, arrival):
        raise Conflict(
            f"The launcher started {plural(arrival.size or 0, 'task')}, but those that have joined "
            f'the launch "{plan.pin.launch}" are {attempt.size:,} in all. Give each run its own launch id.'
        )
    if arrival.failure and attempt.stage == "started" and holder and holder.state in ALIVE:
        raise Conflict(causes.could_not_start(arrival.member, arrival.failure))
    is_outsider = plan.roster.has_open_addresses and not arrival.is_owner
    if is_outsider and (holder or _begins_next(plan, attempt, holder, arrival)):
        raise Forbidden("Only the token that began a launch with open addresses may start its tasks again.")


def refuse_reused_id(plan: Plan, progress: Progress, moved_ref: str) -> None:
    if progress.has_ended:
        failure = f" It failed: {progress.cause}" if progress.refusal else ""
        raise Conflict(
            f'The launch id "{plan.pin.launch}" was guessed from the scheduler, but that launch has ended, '
            f"and {moved_ref}.{failure} Give this run an id of its own with --launch."
        )


def _differs_in_size(attempt: Attempt, arrival: Arrival) -> bool:
    return None not in (attempt.size, arrival.size) and attempt.size != arrival.size


def _begins_next(plan: Plan, attempt: Attempt, holder: Member | None, arrival: Arrival) -> bool:
    member = arrival.member
    if attempt.state == "gathering":
        # Once all have joined, the others may have been told the address of the process that was here.
        return attempt.stage == "proving" and member.is_awaited
    if _differs_in_size(attempt, arrival):
        return True
    if attempt.stage != "started":
        return holder is not None or _seconds_since_change(attempt) > _LATE_FOR
    if not plan.roster.has_open_addresses:
        return False
    if not member.is_awaited:
        return holder is not None and not attempt.is_active
    is_at_its_address = holder is not None and holder.endpoint == member.endpoint
    return not (plan.has_parameter_servers and attempt.is_active and is_at_its_address)


def _seconds_since_change(attempt: Attempt) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(attempt.changed_at)).total_seconds()


def fail_member(ledger: Ledger, member: Member, cause: str) -> None:
    attempt = ledger.attempt_of(member)
    if member.state in ALIVE and not member.is_replaced:
        # Tasks that fall because another did are not at fault.
        is_first = attempt.stage == "started" or attempt.cause is None
        ledger.move(member, "failed" if is_first else "stopped")
        if attempt is ledger.newest:
            ledger.fail(attempt, cause, member)
            ledger.settle(attempt)


def refuse_if_over(ledger: Ledger, member: Member) -> None:
    """Raises the cause, unless the member's program may still start."""
    attempt = ledger.attempt_of(member)
    if attempt is not ledger.newest or (attempt.cause and attempt.stage != "started"):
        raise Conflict(attempt.cause or f"Attempt {attempt.number} is over, and the next one has begun.")
