"""Private copies of what was fetched, from which any task on this disk can boot in an outage."""

import hashlib
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from clusterbook.client import cache
from clusterbook.client.launcher.identity import Identity
from clusterbook.client.notices import notice
from clusterbook.client.settings import cache_dir


class Fetched(NamedTuple):
    version: int
    definition_sha256: str  # Of the stored version, from which every task's body is made.
    body: bytes


@dataclass(frozen=True)
class Copies:
    """Those of one cluster that could answer one task."""

    urls: list[str]
    name: str
    who: Identity

    def keep(self, url: str, fetched: Fetched) -> None:
        folder = cache.folder(url, self.name)
        path = folder / f"version-{fetched.version}"
        try:
            kept = _read(path, fetched.version)
            if kept and kept.definition_sha256 == fetched.definition_sha256:
                os.utime(path)
            else:
                header = f"{fetched.definition_sha256} {_sha256(fetched.body)}\n"
                cache.write(path, header.encode() + fetched.body)
            for pin in self._pin_names():
                cache.write(folder / pin, f"{fetched.version} {fetched.definition_sha256}".encode())
        except OSError as error:
            notice(
                f"Cannot keep a copy in {cache_dir()} ({error.strerror}), so this task could not restart in "
                "an outage. Set CLUSTERBOOK_CACHE_DIR to a folder that it can write."
            )
        cache.prune()

    def find(self) -> Fetched | None:
        """The launch's copy, or if the launch is unknown here, that of the version number asked for."""
        version, digest = self.pin() or (self.who.version, None)
        if version is None:
            return None
        for path in self._newest_first(f"version-{version}"):
            copy = _read(path, version)
            if copy and digest in (None, copy.definition_sha256):
                cache.mark_used(path)
                return copy
        return None

    def pin(self) -> tuple[int, str] | None:
        """The launch's version and digest. By a label, only if the server gave the launch by that label."""
        if not self.who.launch:
            return None
        for path in self._newest_first(self._pin_names()[-1]):
            with suppress(OSError, ValueError):
                version, digest = path.read_text().split()
                cache.mark_used(path)
                return int(version), digest
        return None

    def in_use(self, version: int) -> AbstractContextManager[None]:
        return cache.in_use([cache.folder(url, self.name) for url in self.urls], version)

    def _pin_names(self) -> list[str]:
        launch, label = self.who.launch, self.who.label
        names = [f"launch-{cache.key(launch)}"] if launch else []
        if launch and label:
            names.append(f"label-{cache.key(launch, label)}")
        return names

    def _newest_first(self, file_name: str) -> list[Path]:
        """That file in the folder of each replica that has it."""
        times = {}
        for url in self.urls:
            path = cache.folder(url, self.name) / file_name
            with suppress(OSError):
                times[path] = path.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)


def _read(path: Path, version: int) -> Fetched | None:
    try:
        header, _, body = path.read_bytes().partition(b"\n")
        definition_sha256, body_sha256 = header.decode().split()
    except (OSError, ValueError):
        return None
    return Fetched(version, definition_sha256, body) if _sha256(body) == body_sha256 else None


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
