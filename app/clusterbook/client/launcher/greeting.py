"""A task's side of being dialled: it says who it is, and a caller that is satisfied says so in return."""

import json
import selectors
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from threading import Thread
from typing import Self

from clusterbook.text import printable
from clusterbook.wire.roster import seat_name

LONGEST_LINE = 2048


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

    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def of(cls, line: bytes) -> Self | None:
        with suppress(ValueError, TypeError):
            return cls(**json.loads(line))
        return None


class Greeter:
    """Greets every caller, on a thread, and then closes the listener so that a program can bind its port."""

    def __init__(self, listener: socket.socket, greeting: Greeting) -> None:
        self._listener, self._greeting = listener, greeting
        self._callers: dict[socket.socket, bytes] = {}  # With what each has said so far.
        self._satisfied: set[str] = set()
        self._expected = 0
        self._thread = Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._stop, self._stopped = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @property
    def is_closed(self) -> bool:
        return not self._thread.is_alive()

    def close_after(self, callers: int) -> None:
        """Closes as soon as that many callers are satisfied, which is before any task is told to start.

        Otherwise the program of a peer that is told first could reach this greeter in place of our program.
        """
        self._expected = callers
        if len(self._satisfied) >= callers:
            self._close()

    def _close(self) -> None:
        self._stop.close()
        self._thread.join()
        self._stopped.close()

    def _serve(self) -> None:
        with self._selector, self._listener:
            self._listener.setblocking(False)
            self._selector.register(self._listener, selectors.EVENT_READ)
            self._selector.register(self._stopped, selectors.EVENT_READ)
            while self._take_turn():
                pass
        for caller in self._callers:
            caller.close()

    def _take_turn(self) -> bool:
        """False when there is no more to do."""
        ready = [key.fileobj for key, _ in self._selector.select()]
        if self._listener in ready:
            with suppress(OSError):
                caller, _ = self._listener.accept()
                self._selector.register(caller, selectors.EVENT_READ)
                self._callers[caller] = b""
                caller.sendall(self._greeting.line())
        # A caller is left to hang up first. Whoever closes first keeps its port in TIME_WAIT, which would
        # stop a program that binds without SO_REUSEADDR.
        for caller in [caller for caller in self._callers if caller in ready and self._has_finished(caller)]:
            reply = Greeting.of(self._callers[caller])
            if reply and reply.attempt_id == self._greeting.attempt_id:
                self._satisfied.add(str(reply))
            if 0 < self._expected <= len(self._satisfied):
                return False
            self._selector.unregister(caller)
            del self._callers[caller]
            caller.close()
        return self._stopped not in ready

    def _has_finished(self, caller: socket.socket) -> bool:
        """It has hung up, or it says what no task would, as another launch's program may."""
        try:
            said = caller.recv(LONGEST_LINE)
        except OSError:
            return True
        self._callers[caller] += said
        return (
            not said
            or not self._callers[caller].startswith(b"{")
            or len(self._callers[caller]) > LONGEST_LINE
        )
