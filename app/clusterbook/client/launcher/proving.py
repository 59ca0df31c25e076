"""Proves addresses: a task dials its peers, and checks that each one's greeting is the right task's."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from threading import Condition, Event, Thread
from typing import Self

from tenacity import Retrying, retry_if_result, wait_exponential

from clusterbook.api_types.launches import Peer
from clusterbook.client.launcher.greeting import LONGEST_LINE, Greeting
from clusterbook.text import quote
from clusterbook.wire.addresses import host_and_port
from clusterbook.wire.roster import seat_name

_DIAL_SECONDS = 5


@dataclass(frozen=True)
class Fault:
    peer: Peer
    reason: str
    may_pass: bool = True  # As when a name does not resolve yet.

    def __str__(self) -> str:
        peer = self.peer
        name = seat_name(peer["job"], peer["index"], peer["replica"])
        return f"Cannot reach {name} at {peer['address']}: {self.reason}"


class Dials:
    """Dials each peer on a thread, again and again, until the right task answers."""

    def __init__(self, peers: list[Peer], own: Greeting) -> None:
        self._peers, self._own = peers, own
        self._faults: list[Fault | None] = [Fault(peer, "there is no answer") for peer in peers]
        self._changed, self._is_over = Condition(), Event()

    def __enter__(self) -> Self:
        for position in range(len(self._peers)):
            Thread(target=self._keep_dialling, args=(position,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()

    def fault_after(self, seconds: float) -> Fault | None:
        """None as soon as all have answered. A fault that cannot pass is returned at once too."""
        with self._changed:
            self._changed.wait_for(lambda: _is_final(self._worst()), seconds)
            return self._worst()

    def _worst(self) -> Fault | None:
        return min(filter(None, self._faults), key=lambda fault: fault.may_pass, default=None)

    def _keep_dialling(self, position: int) -> None:
        def dial() -> bool:
            fault = _dial(self._peers[position], self._own)
            with self._changed:
                self._faults[position] = fault
                self._changed.notify()
            return _is_final(fault) or self._is_over.is_set()

        pauses = wait_exponential(multiplier=0.05, max=2)
        Retrying(retry=retry_if_result(lambda is_done: not is_done), wait=pauses)(dial)


def _is_final(fault: Fault | None) -> bool:
    return fault is None or not fault.may_pass


def _dial(peer: Peer, own: Greeting) -> Fault | None:
    host, port = host_and_port(peer["address"])
    try:
        with socket.create_connection((host.strip("[]"), port), _DIAL_SECONDS) as connection:
            fault = _judge(_greeting_from(connection), peer, own)
            if fault is None:
                _reply(connection, own)
            return fault
    except (socket.gaierror, UnicodeError):
        return Fault(peer, f"the name {quote(host)} does not resolve")
    except TimeoutError:
        return Fault(peer, "the connection timed out, as it does behind a firewall")
    except OSError as error:
        return Fault(peer, str(error.strerror or error).lower())


def _judge(heard: Greeting | None, peer: Peer, own: Greeting) -> Fault | None:
    if heard is None:
        return Fault(peer, "something listens there, but it is not a task at this roll call")
    if (heard.cluster, heard.launch) != (own.cluster, own.launch):
        whose = f"the launch {quote(heard.launch)} of {quote(heard.cluster)}"
        return Fault(peer, f"that address leads to {heard}, of {whose}", may_pass=False)
    if (heard.job, heard.index, heard.replica) != (peer["job"], peer["index"], peer["replica"]):
        return Fault(peer, f"that address leads to {heard}", may_pass=False)
    if heard.attempt_id != own.attempt_id:
        return Fault(peer, f"{heard} answers there, but it is not in this attempt")
    return None


def _greeting_from(connection: socket.socket) -> Greeting | None:
    with suppress(OSError), connection.makefile("rb") as lines:
        return Greeting.of(lines.readline(LONGEST_LINE))
    return None


def _reply(connection: socket.socket, own: Greeting) -> None:
    """Tells the peer that it has passed, and waits until it has heard."""
    with suppress(OSError):
        connection.sendall(own.line())
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)
