"""One launch's roll call while a transaction changes it: the rows it has loaded, and their counts."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import Session

from clusterbook.api_types.launches import TaskState
from clusterbook.store.clock import now
from clusterbook.store.database import Database
from clusterbook.store.launching import launches
from clusterbook.store.launching.launches import Pin
from clusterbook.store.launching.roll_call import progress
from clusterbook.store.names import Key
from clusterbook.store.tables.roll_calls import Attempt, Member, members
from clusterbook.wire.roster import Roster

ALIVE: tuple[TaskState, ...] = ("joined", "proved")

_COLUMNS = [field.name for field in fields(Member)]
_CHANGING = [column.name for column in members.columns if not column.primary_key]


@dataclass(frozen=True)
class Plan:
    """What a launch's version asks of its roll call."""

    pin: Pin
    roster: Roster
    strategy: str | None

    @property
    def has_parameter_servers(self) -> bool:
        return self.strategy == "parameter_server"


class Ledger:
    def __init__(self, database: Database, session: Session, pin: Pin) -> None:
        self.session, self.pin, self.now = session, pin, now()
        self._database = database
        self._launch = launches.find(session, Key("clusters", pin.name), pin.launch, lock=True)
        self.newest = progress.newest_attempt(session, pin.name, pin.launch)
        self._attempts = {self.newest.number: self.newest} if self.newest else {}
        self._by_process: dict[tuple[str, str], Member] = {}
        self._by_seat: dict[str, Member] = {}  # This and the next are of the newest attempt.
        self._by_endpoint: dict[str, Member] = {}
        self._changed: dict[tuple[str, str], Member] = {}

    @property
    def attempts(self) -> Collection[Attempt]:
        """Those that have been loaded or begun."""
        return self._attempts.values()

    def load(self, *conditions: Any) -> list[Member]:
        """`member`, `in_seat` and `at_endpoint` find only the members that have been loaded."""
        found = progress.find_members(
            self.session, launches.belongs(members, self.pin.name, self.pin.launch), *conditions
        )
        return [self._by_process.get((row.task, row.process)) or self._hold(row) for row in found]

    def load_for(
        self, tasks: Collection[str], processes: Collection[str], endpoints: Collection[str]
    ) -> None:
        """Those processes, whichever attempt they joined, and whoever now has those seats and endpoints."""
        if self.newest:
            in_newest = members.c.attempt == self.newest.number
            self.load(members.c.task.in_(tasks), in_newest | members.c.process.in_(processes))
            if endpoints:
                self.load(in_newest, members.c.endpoint.in_(endpoints))

    def member(self, task: str, process: str) -> Member | None:
        return self._by_process.get((task, process))

    def in_seat(self, task: str) -> Member | None:
        return self._by_seat.get(task)

    def at_endpoint(self, endpoint: str | None) -> Member | None:
        return self._by_endpoint.get(endpoint or "")

    def attempt_of(self, member: Member) -> Attempt:
        if member.attempt not in self._attempts:
            key = (self.pin.name, self.pin.launch, member.attempt)
            self._attempts[member.attempt] = self.session.get_one(Attempt, key)
        return self._attempts[member.attempt]

    def begin_attempt(self, seat_count: int) -> Attempt:
        if self.newest:
            self.newest.is_active = False
        self.newest = Attempt(
            name=self.pin.name,
            launch=self.pin.launch,
            number=self.newest.number + 1 if self.newest else 1,
            random_id=secrets.token_hex(12),
            began_at=self.now,
            changed_at=self.now,
            seat_count=seat_count,
            counts={},
        )
        self.session.add(self.newest)
        self._attempts[self.newest.number] = self.newest
        self._by_seat, self._by_endpoint = {}, {}
        return self.newest

    def seat(self, member: Member) -> None:
        """Puts a new member in the newest attempt, in place of any that had its seat."""
        assert self.newest is not None
        member.attempt = self.newest.number
        if former := self._by_seat.get(member.task):
            former.is_replaced = True
            self._count(former, -1)
            if self.at_endpoint(former.endpoint) is former:
                del self._by_endpoint[former.endpoint or ""]
        elif not member.is_awaited:
            self.newest.not_awaited += 1
        self._count(self._hold(member), 1)

    def move(self, member: Member, state: TaskState) -> None:
        self._count(member, -1)
        member.state = state
        self._count(member, 1)

    def heard_from(self, member: Member) -> None:
        member.seen_at = self.now
        self._changed[member.task, member.process] = member

    def fail(self, attempt: Attempt, cause: str, culprit: Member | None = None) -> None:
        """The first cause stands, until the task that it is about has come back."""
        has_come_back = attempt.stage == "started" and attempt.culprit is None
        if attempt.state != "failed" or (culprit and has_come_back):
            attempt.cause, attempt.audit = cause, "due"
            attempt.culprit = culprit.task if culprit else None
            self._set_state(attempt, "failed")
        if attempt.stage != "started":
            attempt.is_active = False

    def settle(self, attempt: Attempt) -> None:
        """Brings the state of the newest attempt, once it has started, into line with its members'."""
        if attempt is not self.newest or attempt.stage != "started":
            return
        counts = attempt.counts
        attempt.is_active = any(counts.get(state) for state in ALIVE) and not attempt.chief_is_done
        if (counts.get("failed") or counts.get("lost")) and not attempt.chief_is_done:
            self._set_state(attempt, "failed")
        else:
            self._set_state(attempt, "running" if attempt.is_active else "succeeded")

    def save(self) -> None:
        self._launch.last_fetch_at, self._launch.pruned = self.now, False
        for attempt in self.attempts:
            attempt.revision += 1
            flag_modified(attempt, "counts")
        if not self._changed:
            return
        insert = self._database.backend.insert(members)
        upsert = insert.on_conflict_do_update(
            index_elements=members.primary_key, set_={name: insert.excluded[name] for name in _CHANGING}
        )
        rows = [{name: getattr(member, name) for name in _COLUMNS} for member in self._changed.values()]
        self.session.connection().execute(upsert, rows)
        self._changed = {}

    def _hold(self, member: Member) -> Member:
        self._by_process[member.task, member.process] = member
        if self.newest and member.attempt == self.newest.number and not member.is_replaced:
            self._by_seat[member.task] = member
            if member.endpoint:
                self._by_endpoint[member.endpoint] = member
        return member

    def _count(self, member: Member, change: int) -> None:
        counts = self.attempt_of(member).counts
        counts[member.state] = counts.get(member.state, 0) + change
        self._changed[member.task, member.process] = member

    def _set_state(self, attempt: Attempt, state: str) -> None:
        if attempt.state != state:
            attempt.state, attempt.changed_at = state, self.now


def advance(ledger: Ledger, plan: Plan, attempt: Attempt) -> None:
    """Moves the roll call on to its next stages, if nobody holds it up."""
    if attempt.state == "gathering":
        arrived = sum(attempt.counts.values()) - attempt.not_awaited
        if attempt.size is None or arrived < plan.roster.awaited_count(attempt.size):
            return
        attempt.stage = "proving" if attempt.counts.get("joined") else "started"
    ledger.settle(attempt)
