"""Kills a worker that has frozen, so that it is replaced. uvicorn does this itself, and granian does not."""

import logging
import multiprocessing
import os
import threading
import time

from clusterbook.server.engines import WORKER_MAY_STALL

log = logging.getLogger(__name__)


class Watchdog:
    """Made in the parent, and handed to each worker."""

    def __init__(self) -> None:
        self._reader, self._writer = multiprocessing.Pipe(duplex=False)

    def watch_workers(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def show_signs_of_life(self) -> None:
        threading.Thread(target=self._report, daemon=True).start()

    def _report(self) -> None:
        while True:
            self._writer.send(os.getpid())  # So short a message is written whole, whoever else writes.
            time.sleep(0.5)

    def _watch(self) -> None:
        # Counted in rounds and not by the clock, or pausing the whole machine would kill every worker.
        silent_rounds: dict[int | None, int] = {}
        while True:
            time.sleep(1)
            while self._reader.poll():
                silent_rounds[self._reader.recv()] = 0
            for worker in multiprocessing.active_children():
                if worker.pid not in silent_rounds:
                    continue  # It is still starting.
                silent_rounds[worker.pid] += 1
                if silent_rounds[worker.pid] > WORKER_MAY_STALL:
                    log.error(
                        "Worker %d has been frozen for %d s, and is replaced.", worker.pid, WORKER_MAY_STALL
                    )
                    del silent_rounds[worker.pid]
                    worker.kill()
