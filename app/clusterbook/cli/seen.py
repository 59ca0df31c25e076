"""Remembers which version each file was made from, so that `push` can tell a stale file.

A file is known by its path, and also by the bytes that `get` wrote, which follow it through a copy or a
move. Forgetting is safe: `push` then asks.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from clusterbook.api_types.records import VersionInfo
from clusterbook.client.settings import cache_dir
from clusterbook.files import write_privately

if TYPE_CHECKING:
    from clusterbook.client.api.records import Records

STDIN, STDOUT = Path("/dev/stdin"), Path("/dev/stdout")


def real_file(given: Path | None, stream: Path) -> Path | None:
    """The file that was named, or that the shell redirected the stream to. None for a pipe or a terminal."""
    path = (stream if given is None or str(given) == "-" else given).resolve()
    # Where the system does not say which file a stream is, the path stays under /dev/fd.
    return path if path.is_file() and not path.is_relative_to("/dev/fd") else None


class Origins:
    """The versions of one record that files came from."""

    def __init__(self, records: "Records", name: str) -> None:
        record = json.dumps([sorted(records.client.connection.urls), records.kind, name])
        self._folder = cache_dir() / "origins" / _digest(record.encode())

    def got(self, file: Path | None, data: bytes, version: VersionInfo) -> None:
        """`get` wrote these bytes, to that file if it is known."""
        self._remember(self._by_content(data), version)
        if file:
            self._remember(self._by_path(file), version, file)

    def pushed(self, file: Path | None, base: VersionInfo | None, version: VersionInfo) -> None:
        if file is None:
            return
        self._remember(self._by_path(file), version, file)
        # Undoing the edit gives the file its first bytes again, which must not make it look stale.
        for mark in self._folder.glob("content-*"):
            recalled = _recall(mark)
            if base and recalled and recalled["version"] == base["version"]:
                with suppress(OSError):
                    mark.unlink()

    def base_of(self, file: Path | None, data: bytes) -> VersionInfo | None:
        by_content = _recall(self._by_content(data))
        by_path = _recall(self._by_path(file)) if file else None
        if file and by_path and file.stat().st_mtime_ns < by_path["modified"]:
            by_path = None  # An older file has been moved to this path.
        # If the two disagree, an old copy was put over a newer file, so the older version counts.
        known = [mark for mark in (by_content, by_path) if mark]
        return cast(VersionInfo | None, min(known, key=lambda mark: mark["version"], default=None))

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _by_path(self, file: Path) -> Path:
        return self._folder / f"path-{_digest(bytes(file))}"

    def _by_content(self, data: bytes) -> Path:
        return self._folder / f"content-{_digest(data.strip())}"

    def _remember(self, mark: Path, version: VersionInfo, file: Path | None = None) -> None:
        with suppress(OSError):
            modified = file.stat().st_mtime_ns if file else 0
            content = {"version": version["version"], "sha256": version["sha256"], "modified": modified}
            write_privately(mark, json.dumps(content).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _recall(mark: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(mark.read_bytes()))
    except (OSError, ValueError):
        return None
