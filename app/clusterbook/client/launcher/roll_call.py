"""The roll call: join, wait for the others, prove the addresses, and start only if all have passed.

Each failure is sent to the server, whose answer is the launch's first cause. So all tasks say the same.
"""

import json
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, NoReturn

from clusterbook.api_types.launches import LONGEST_LINGER, Peer, Standing
from clusterbook.client.copies import Fetched
from clusterbook.client.launcher.greeting import Greeter, Greeting
from clusterbook.client.launcher.member import Member, fitted
from clusterbook.client.launcher.own_host import own_host
from clusterbook.client.launcher.patience import SHORT_HOLD, Patience
from clusterbook.client.launcher.ports import HeldPort, hold_free_port
from clusterbook.client.launcher.proving import Dials
from clusterbook.client.launcher.seat import Seat, route_and_query
from clusterbook.client.notices import notice
from clusterbook.client.replica import Replica
from clusterbook.client.task import Task
from clusterbook.errors import ClusterbookError, Conflict, Invalid, Unauthorized
from clusterbook.text import quote
from clusterbook.wire.addresses import host_and_port, open_address

# Readies a process for its task, or raises. It returns notes for the board.
Prepare = Callable[[Task], list[str]]

_PROVING_SECONDS = 60
_FEW_TASKS = 10


class _Joined(NamedTuple):
    url: str
    fetched: Fetched
    attempt_id: str
    has_started: bool
    peers: list[Peer]


class RollCall:
    def __init__(self, member: Member, seat: Seat, deadline: float) -> None:
        self._member, self._seat, self._boot = member, seat, seat.boot
        self._patience = Patience(member, deadline)
        machine, who = socket.gethostname(), seat.boot.who
        self._joining = {"process": member.process, "machine": machine, "proves": True, "beats": True}
        self._greeting = Greeting(
            seat.boot.name, str(who.launch), member.job, member.index, who.replica, machine
        )

    def hold(self, stack: ExitStack, host: str | None, failure: str | None, prepare: Prepare) -> Task:
        """Returns when the program may start. The claim on the port goes on `stack`."""
        try:
            self._port = stack.enter_context(self._take_address(host))
        except ClusterbookError as error:
            self._join_as_failed(failure or str(error))
        if failure:
            self._join_as_failed(failure)
        try:
            return self._gather(prepare)
        except (KeyboardInterrupt, SystemExit):
            self._member.mention("failed", reason="it was stopped while it waited for the others")
            raise
        except (Conflict, Unauthorized) as refusal:
            self._boot.refusals.remember(refusal)
            if str(refusal) == self._seat.place["cause"]:
                notice(
                    f"The launch {quote(self._boot.who.launch)} had already failed when this task came. "
                    "To try again, start every task again."
                )
            raise

    def _take_address(self, given_host: str | None) -> HeldPort:
        place = self._seat.place
        opened = open_address(place["address"])
        if opened is None:
            return HeldPort(place["port"] or host_and_port(place["address"])[1])
        host = own_host(given_host, self._seat.url)
        if opened.port:
            self._joining["address"] = f"{host}:{opened.port}"
            return HeldPort(place["port"] or opened.port)
        previous = place["previous_address"]
        held = hold_free_port(host_and_port(previous)[1] if previous else None)
        self._joining["address"] = f"{host}:{held.port}"
        return held

    def _gather(self, prepare: Prepare) -> Task:
        boot, refusal = self._boot, None
        while True:
            with self._greeter() as greeter:
                joined = self._join()
                if refusal and joined.attempt_id == self._greeting.attempt_id:
                    raise refusal
                self._greeting.attempt_id = joined.attempt_id
                task = Task(boot.name, joined.fetched.version, joined.fetched.body, boot.who.launch)
                with self._reporting_failure():
                    notes = prepare(task)
                try:
                    self._prove(joined, greeter, notes)
                except Conflict as error:
                    # Joining again is refused with the same cause, unless the attempt ended only because
                    # another task was restarted. Then it takes this task into the next attempt.
                    refusal = error
                    continue
            # Only now, so that no task boots from the copy of a launch that never passed its roll call.
            boot.keep(joined.url, joined.fetched)
            return task

    def _greeter(self) -> Greeter:
        with self._reporting_failure():
            return Greeter(self._port.listener(), self._greeting)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except ClusterbookError as error:
            self._member.mention("failed", reason=str(error))
            raise

    def _join(self) -> _Joined:
        # The first hold is short, so as to say soon for whom this task waits.
        hold = self._patience.hold(LONGEST_LINGER if self._seat.place["cause"] else SHORT_HOLD)
        while True:
            try:
                answer = self._put(hold)
            except Invalid as refusal:  # Of the host that was given. The others must hear of it too.
                self._joining.pop("address", None)
                self._join_as_failed(str(refusal).rstrip("."))
            if isinstance(answer, _Joined):
                return answer
            self._patience.go_on_or_give_up(answer, "join")
            hold = self._patience.hold()

    def _join_as_failed(self, failure: str) -> NoReturn:
        self._joining["failure"] = fitted(failure)
        try:
            self._put(hold=0)
        except ClusterbookError as cause:
            if failure not in str(cause):  # Another task failed first.
                notice(f"This task could not start either: {failure}.")
            raise
        raise Conflict(f"This task could not start: {failure}.")

    def _put(self, hold: int) -> _Joined | Standing:
        route, query = route_and_query(self._boot)

        def send(replica: Replica) -> _Joined | Standing:
            response = replica.send("PUT", *route, body=self._joining, **query, wait=hold)
            if response.status_code == 202:
                standing: Standing = replica.json(response, "stage")
                return standing
            fetched, headers = replica.verified(response), response.headers
            peers = json.loads(headers.get("clusterbook-dial", "[]"))
            has_started = headers["clusterbook-stage"] == "started"
            return _Joined(replica.url, fetched, headers["clusterbook-attempt-id"], has_started, peers)

        return self._member.ask(send, self._patience.timeout(), held=hold)

    def _prove(self, joined: _Joined, greeter: Greeter, notes: list[str]) -> None:
        """Returns once every task has passed."""
        if joined.has_started:
            if notes:
                self._member.mention("beat", notes=notes)
            return
        self._dial(joined.peers)
        greeter.close_after(callers=len(joined.peers))  # As many dial it as it dials.

        def report_proved(hold: int) -> Standing:
            return self._member.report("proved", self._patience.timeout(), hold, notes=notes)

        standing = report_proved(self._patience.hold(SHORT_HOLD))
        if greeter.is_closed and 0 < standing["waiting_count"] <= _FEW_TASKS:
            # Those few may be dialling a wrong address that leads here, which only a greeting can show them.
            with self._greeter():
                standing = report_proved(self._patience.hold(SHORT_HOLD))
        while standing["stage"] != "started":
            self._patience.go_on_or_give_up(standing, "check the addresses")
            standing = report_proved(self._patience.hold())

    def _dial(self, peers: list[Peer]) -> None:
        patience = self._patience
        # Stopping a little early lets this task's account be the cause, and not only that time ran out.
        until = min(time.monotonic() + _PROVING_SECONDS, patience.deadline - 1)
        with Dials(peers, self._greeting) as dials:
            while fault := dials.fault_after(seconds=2):
                details: dict[str, Any] = {"reason": fault.reason, "peer": fault.peer}
                if not fault.may_pass or time.monotonic() >= until:
                    self._member.report("failed", patience.timeout(), **details)
                    raise Conflict(f"{fault}.")
                patience.say(f"{fault}. Trying again for up to a minute.")
                # The answer is a refusal if another task has failed meanwhile.
                self._member.report("beat", patience.timeout(), **details)
