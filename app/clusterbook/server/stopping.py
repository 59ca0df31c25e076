"""How a server process ends: it releases waiters at once, and is gone in time whatever hangs."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

log = logging.getLogger(__name__)

# Seconds from SIGTERM: for requests in flight, and until the process ends at the latest.
TIME_TO_FINISH = 30
LAST_MOMENT = 33
_TIME_TO_CLEAN_UP = 5


class Stopping:
    def __init__(self, release_waiters: Callable[[], object]) -> None:
        """An engine ends the lifespan only after the last request, which is too late to release waiters."""
        self._release_waiters = release_waiters
        self._is_asked = False
        self._engine_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                self._engine_handlers[int(number)] = signal.signal(number, self._on_signal)

    def requests_are_done(self) -> None:
        """What is left is to write the boards, which is not worth a long wait for a frozen database."""
        if self._is_asked:
            _exit_after(_TIME_TO_CLEAN_UP)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._is_asked:
            self._is_asked = True
            self._release_waiters()
            _exit_after(LAST_MOMENT)
        if callable(handler := self._engine_handlers[number]):
            handler(number, frame)


def stop_with_parent() -> None:
    """A worker that outlived a `kill -9` of its parent would keep the port from the next server."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)

    if parent:
        threading.Thread(target=watch, daemon=True).start()


def _exit_after(seconds: float) -> None:
    def leave() -> None:
        log.warning("Stopping now, without waiting any longer for the database or for a request.")
        os._exit(0)  # A normal exit would wait for the threads that hang.

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()
