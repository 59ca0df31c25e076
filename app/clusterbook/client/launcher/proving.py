"""Proves addresses: each task greets whoever dials its port, and checks the greetings of those it dials."""

import json
import selectors
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from threading import Condition, Event, Thread

from tenacity import Retrying, retry_if_result, wait_exponential

from clusterbook.api_types.launches import Peer
from clusterbook.text import printable, quote
from clusterbook.wire.addresses import host_and_port
from clusterbook.wire.roster import seat_name

_DIAL_SECONDS = 5
_LONGEST_GREETING = 2048


@dataclass
class Greeting:
    cluster: str
    launch: str
    job: str
    index: int
    replica: int
    machine: str
    attempt_id: str | None = None  # Known once all have joined.

    def __str__(self) -> str:
        return printable(f"{seat_name(self.job, self.index, self.replica)} on {self.machine}")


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

    def __enter__(self) -> None:
        for position in range(len(self._peers)):
            Thread(target=self._keep_dialling, args=(position,), daemon=True).start()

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


@contextmanager
def answering(listener: socket.socket, greeting: Greeting) -> Iterator[None]:
    """Greets every caller, on a thread. At the end the listener is closed, so a program can bind its port."""
    stop, stopped = socket.socketpair()
    thread = Thread(target=_answer, args=(listener, greeting, stopped), daemon=True)
    thread.start()
    with listener, stopped:
        try:
            yield
        finally:
            stop.close()
            thread.join()


def _answer(listener: socket.socket, greeting: Greeting, stopped: socket.socket) -> None:
    listener.setblocking(False)
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.register(stopped, selectors.EVENT_READ)
        callers: set[socket.socket] = set()
        while stopped not in (ready := [key.fileobj for key, _ in selector.select()]):
            # A caller is hung up on only after it has spoken or left. Whoever closes first keeps the
            # port in TIME_WAIT, which would stop a program that binds without SO_REUSEADDR.
            for caller in callers.intersection(ready):
                selector.unregister(caller)
                callers.remove(caller)
                caller.close()
            if listener in ready:
                with suppress(OSError):
                    caller, _ = listener.accept()
                    selector.register(caller, selectors.EVENT_READ)
                    callers.add(caller)
                    caller.sendall(json.dumps(asdict(greeting)).encode() + b"\n")
        for caller in callers:
            caller.close()


def _dial(peer: Peer, own: Greeting) -> Fault | None:
    host, port = host_and_port(peer["address"])
    try:
        with socket.create_connection((host.strip("[]"), port), _DIAL_SECONDS) as connection:
            heard = _greeting_from(connection)
    except (socket.gaierror, UnicodeError):
        return Fault(peer, f"the name {quote(host)} does not resolve")
    except TimeoutError:
        return Fault(peer, "the connection timed out, as it does behind a firewall")
    except OSError as error:
        return Fault(peer, str(error.strerror or error).lower())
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
    with suppress(OSError, ValueError, TypeError), connection.makefile("rb") as lines:
        return Greeting(**json.loads(lines.readline(_LONGEST_GREETING)))
    return None
