"""Remembers what the server has refused, so that no copy grants it in an outage."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from clusterbook.client import cache
from clusterbook.client.launcher.identity import Identity
from clusterbook.client.settings import Connection
from clusterbook.errors import ClusterbookError

# How far a refusal reaches, from the widest to the narrowest.
Reach = Literal["token", "token for this cluster", "cluster", "launch", "ref", "task"]
_LEAST_REACH: dict[int, Reach] = {401: "token", 403: "token for this cluster", 404: "task"}


@dataclass(frozen=True)
class Refusals:
    """Those that bear on one task."""

    service: Connection
    name: str
    who: Identity

    def remember(self, refusal: ClusterbookError, reach: Reach | None = None) -> None:
        try:
            for path in self._paths(reach or _LEAST_REACH.get(refusal.status, "ref")):
                cache.write(path, str(refusal).encode(errors="replace"))
        except OSError:  # On a full disk, say. It is safer to have no copy.
            for url in self.service.urls:
                shutil.rmtree(cache.folder(url, self.name), ignore_errors=True)

    def forget(self) -> None:
        """For when the server has granted the request. A pinned launch is granted though archived."""
        for reach in self._reaches(by_launch=self.who.launch is not None):
            for path in self._paths(reach):
                with suppress(OSError):
                    path.unlink()

    def find(self, is_pinned: bool) -> str | None:
        for reach in self._reaches(by_launch=is_pinned):
            for path in self._paths(reach):
                with suppress(OSError):
                    return path.read_text(errors="replace")
        return None

    def _reaches(self, by_launch: bool) -> list[Reach]:
        return [reach for reach in get_args(Reach) if not (by_launch and reach == "cluster")]

    def _paths(self, reach: Reach) -> list[Path]:
        who = self.who
        subjects: dict[Reach, list[object]] = {
            "token": [self.service.token],
            "token for this cluster": [self.service.token],
            "cluster": [],
            "launch": [who.launch],
            "ref": [who.launch, who.ref],
            "task": [who.launch, who.ref, who.job, who.index, who.replica],
        }
        file_name = f"refused-{cache.key(reach, *subjects[reach])}"
        name = "" if reach == "token" else self.name
        return [cache.folder(url, name) / file_name for url in self.service.urls]
