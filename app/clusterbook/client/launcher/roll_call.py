"""The roll call: join, wait for the others, prove the addresses, and start only if all have passed.

Each failure is sent to the server, whose answer is the launch's first cause. So all tasks say the same.
"""

import json
import math
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, NoReturn

from clusterbook.api_types.launches import Peer, Standing
from clusterbook.client.copies import Fetched
from clusterbook.client.launcher.greeting import Greeter, Greeting
from clusterbook.client.launcher.member import Member, fitted
from clusterbook.client.launcher.own_host import own_host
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
_QUIET_SECONDS = 3
_LONGEST_HOLD = 25  # Each request counts as a beat, and many proxies allow one 30 s.
_GRACE_SECONDS = 5  # To reach the server once more, after `wait` has run out.


class _Joined(NamedTuple):
    url: str
    fetched: Fetched
    attempt_id: str
    has_started: bool
    peers: list[Peer]


class RollCall:
    def __init__(self, member: Member, seat: Seat, deadline: float) -> None:
        self._member, self._seat, self._boot, self._deadline = member, seat, seat.boot, deadline
        self._joining: dict[str, Any] = {
            "process": member.process,
            "machine": socket.gethostname(),
            "proves": True,
            "beats": True,
        }
        self._quiet_until = time.monotonic() + 1
        self._last_notice = ""

    def hold(self, stack: ExitStack, host: str | None, failure: str | None, prepare: Prepare) -> Task:
        """Returns when the program may start. The claim on the port goes on `stack`."""
        try:
            port = stack.enter_context(self._take_address(host))
        except ClusterbookError as error:
            self._join_as_failed(failure or str(error))
        if failure:
            self._join_as_failed(failure)
        try:
            return self._gather(port, prepare)
        except (KeyboardInterrupt, SystemExit):
            self._member.mention("failed", reason="it was stopped while it waited for the others")
            raise
        except (Conflict, Unauthorized) as refusal:
            self._boot.refusals.remember(refusal)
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

    def _gather(self, port: HeldPort, prepare: Prepare) -> Task:
        boot, member = self._boot, self._member
        launch, machine = str(boot.who.launch), self._joining["machine"]
        greeting = Greeting(boot.name, launch, member.job, member.index, boot.who.replica, machine)
        with Greeter(port.listener, greeting) as greeter:
            joined = self._join()
            greeter.expect(joined.attempt_id, len(joined.peers))  # As many dial it as it dials.
            task = Task(boot.name, joined.fetched.version, joined.fetched.body, launch)
            try:
                notes = prepare(task)
            except ClusterbookError as error:
                member.mention("failed", reason=str(error).rstrip("."))
                raise
            if not joined.has_started:
                self._dial(Dials(joined.peers, greeting))
                self._await_verdict(notes)
            elif notes:
                member.mention("beat", notes=notes)
        # Only now, so that no task boots from the copy of a launch that never passed its roll call.
        boot.keep(joined.url, joined.fetched)
        return task

    def _join(self) -> _Joined:
        while True:
            try:
                answer = self._put(self._next_wait())
            except Invalid as refusal:  # Of the host that was given. The others must hear of it too.
                self._joining.pop("address", None)
                self._join_as_failed(str(refusal).rstrip("."))
            if isinstance(answer, _Joined):
                return answer
            self._go_on_or_give_up(answer, "join")

    def _join_as_failed(self, failure: str) -> NoReturn:
        self._joining["failure"] = fitted(failure)
        try:
            self._put(wait=0)
        except ClusterbookError as cause:
            if failure not in str(cause):  # Another task failed first.
                notice(f"This task could not start either: {failure}.")
            raise
        raise Conflict(f"This task could not start: {failure}.")

    def _put(self, wait: int) -> _Joined | Standing:
        route, query = route_and_query(self._boot)

        def send(replica: Replica) -> _Joined | Standing:
            response = replica.send("PUT", *route, body=self._joining, **query, wait=wait)
            if response.status_code == 202:
                standing: Standing = replica.json(response, "stage")
                return standing
            fetched, headers = replica.verified(response), response.headers
            peers = json.loads(headers.get("clusterbook-dial", "[]"))
            has_started = headers["clusterbook-stage"] == "started"
            return _Joined(replica.url, fetched, headers["clusterbook-attempt-id"], has_started, peers)

        return self._member.ask(send, self._patience(), held=wait)

    def _dial(self, dials: Dials) -> None:
        # Stopping a little early lets this task's account be the cause, and not only that time ran out.
        until = min(time.monotonic() + _PROVING_SECONDS, self._deadline - 1)
        with dials:
            while fault := dials.fault_after(seconds=2):
                details: dict[str, Any] = {"reason": fault.reason, "peer": fault.peer}
                if not fault.may_pass or time.monotonic() >= until:
                    self._member.report("failed", self._patience(), **details)
                    raise Conflict(f"{fault}.")
                self._say(f"{fault}. Trying again for up to a minute.")
                # The answer is a refusal if another task has failed meanwhile.
                self._member.report("beat", self._patience(), **details)

    def _await_verdict(self, notes: list[str]) -> None:
        while True:
            standing = self._member.report("proved", self._patience(), self._next_wait(), notes=notes)
            if standing["stage"] == "started":
                return
            self._go_on_or_give_up(standing, "check the addresses")

    def _go_on_or_give_up(self, standing: Standing, awaited: str) -> None:
        if time.monotonic() >= self._deadline:
            # This raises the cause, unless the others have come at the last moment.
            self._member.report("gave_up", self._patience())
            return
        names, count = standing["waiting_for"], standing["waiting_count"]
        more = f" and {count - len(names):,} more" if count > len(names) else ""
        whom = ", ".join(names) + more or "the other tasks"
        self._say(f"The launch {quote(self._boot.who.launch)} is waiting for {whom} to {awaited}.")

    def _say(self, text: str) -> None:
        if time.monotonic() >= self._quiet_until and text != self._last_notice:
            self._last_notice = text
            notice(text)

    def _next_wait(self) -> int:
        """Short at first, so as to say soon for whom this task waits."""
        seconds = _LONGEST_HOLD if self._last_notice else _QUIET_SECONDS
        return max(0, math.ceil(min(seconds, self._deadline - time.monotonic())))

    def _patience(self) -> float:
        return max(self._deadline - time.monotonic(), _GRACE_SECONDS)
