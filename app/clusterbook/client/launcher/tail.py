"""Passes a program's output on, and keeps its last lines for the board."""

import os
import select
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Self

from clusterbook.api_types.launches import MAX_TAIL

_CHUNK = 65_536
_LARGEST_PIPE = 1024 * 1024


class Tail:
    """With no lines to keep it does nothing, and the program writes straight to our own output."""

    def __init__(self, lines: int) -> None:
        self.outputs: dict[int, int] = {}  # What the program is to have as descriptors 1 and 2.
        self._lines, self._kept = lines, bytearray()
        self._lock, self._has_ended = Lock(), Event()
        self._threads: list[Thread] = []

    def __enter__(self) -> Self:
        for target in (1, 2) if self._lines else ():
            reader, self.outputs[target] = os.pipe()
            self._threads.append(Thread(target=self._pass_on, args=(reader, target), daemon=True))
            self._threads[-1].start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        for writer in self.outputs.values():
            os.close(writer)
        for thread in self._threads:
            thread.join()

    def text(self) -> str:
        lines = self._kept.decode(errors="replace").replace("\0", "").splitlines()
        return "\n".join(lines[-self._lines :])

    def _pass_on(self, reader: int, target: int) -> None:
        # Something that the program left running may hold the pipe open, and write to it for ever.
        left_to_drain = _LARGEST_PIPE
        with suppress(OSError), open(reader, "rb", buffering=0) as pipe:
            while left_to_drain > 0:
                has_ended = self._has_ended.is_set()
                if select.select([pipe], [], [], 0 if has_ended else 1)[0]:
                    chunk = pipe.read(_CHUNK)
                    if not chunk:
                        return
                    self._keep(chunk)
                    _write_all(target, chunk)
                    left_to_drain -= len(chunk) if has_ended else 0
                elif has_ended:
                    return

    def _keep(self, chunk: bytes) -> None:
        with self._lock:
            self._kept += chunk
            del self._kept[:-MAX_TAIL]


def _write_all(target: int, data: bytes) -> None:
    while data:
        select.select([], [target], [])  # Whoever shares the descriptor may have made it non-blocking.
        with suppress(BlockingIOError):
            data = data[os.write(target, data) :]
