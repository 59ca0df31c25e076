"""Remembers which version each file was made from, so that `push` can tell a stale file.

A file is known by its path, and also by the bytes that were got or pushed, which follow it through a copy, a
move or a checkout. Forgetting is safe: `push` then asks.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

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


class _Mark(NamedTuple):
    version: int
    sha256: str
    # The rest is for a path. Every version after `since` was pushed from this very file.
    since: int
    modified: int


class Origins:
    """The versions of one record that files came from."""

    def __init__(self, records: "Records", name: str) -> None:
        record = json.dumps([sorted(records.client.connection.urls), records.kind, name])
        self._folder = cache_dir() / "origins" / _digest(record.encode())

    def remember(
        self, file: Path | None, data: bytes, version: VersionInfo, since: int | None = None
    ) -> None:
        """These bytes are that version. So is the file that holds them, if it is known."""
        number = version["version"]
        mark = _Mark(version=number, sha256=version["sha256"], since=since or number, modified=0)
        with suppress(OSError):
            write_privately(self._by_content(data), _encode(mark))
            if file:
                write_privately(self._by_path(file), _encode(mark._replace(modified=file.stat().st_mtime_ns)))

    def pushed(self, file: Path | None, data: bytes, base: VersionInfo | None, saved: VersionInfo) -> None:
        since = None
        if base and saved["version"] <= base["version"] + 1:  # Nobody else saved in between.
            earlier = self._mark_of(file)
            since = earlier.since if earlier and earlier.version == base["version"] else base["version"]
        self.remember(file, data, saved, since)

    def base_of(self, file: Path | None, data: bytes) -> VersionInfo | None:
        by_path, by_content = self._mark_of(file), _recall(self._by_content(data))
        if by_path and by_content and by_content.version < by_path.since:
            by_path = None  # An old copy has been put over the file.
        mark = by_path or by_content
        return cast(VersionInfo, mark._asdict()) if mark else None

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _mark_of(self, file: Path | None) -> _Mark | None:
        mark = _recall(self._by_path(file)) if file else None
        if file and mark and file.stat().st_mtime_ns < mark.modified:
            return None  # An older file has been moved to this path.
        return mark

    def _by_path(self, file: Path) -> Path:
        return self._folder / f"path-{_digest(bytes(file))}"

    def _by_content(self, data: bytes) -> Path:
        return self._folder / f"content-{_digest(data.strip())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _encode(mark: _Mark) -> bytes:
    return json.dumps(mark._asdict()).encode()


def _recall(file: Path) -> _Mark | None:
    try:
        return _Mark(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
