"""Private copies of what was fetched, from which any task on this disk can boot in an outage.

copies/SERVER-AND-NAME/version-3     the version's digest, the body's digest, and some task's ServerDef
copies/SERVER-AND-NAME/launch-ID     the number and digest of the version that the launch is pinned to
copies/tasks/DIGEST                  a bare ServerDef, for the program that `clusterbook run` starts
"""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clusterbook.client.notices import notice
from clusterbook.client.settings import cache_dir
from clusterbook.files import write_privately

_KEPT_UNUSED = 30 * 24 * 3600


class Fetched(NamedTuple):
    version: int
    definition_sha256: str  # Of the stored version, from which every task's body is made.
    body: bytes


def keep(url: str, name: str, launch: str | None, fetched: Fetched) -> None:
    folder = _folder(url, name)
    path = folder / f"version-{fetched.version}"
    try:
        kept = _read(folder, fetched.version)
        if kept and kept.definition_sha256 == fetched.definition_sha256:
            os.utime(path)
        else:
            _write(path, f"{fetched.definition_sha256} {_sha256(fetched.body)}\n".encode() + fetched.body)
        if launch:
            _write(_pointer(folder, launch), f"{fetched.version} {fetched.definition_sha256}".encode())
    except OSError as error:
        notice(
            f"Cannot keep a copy in {cache_dir()} ({error.strerror}), so this task could not restart in an "
            "outage. Set CLUSTERBOOK_CACHE_DIR to a folder that it can write."
        )


def find(urls: list[str], name: str, launch: str | None, version: int | None) -> Fetched | None:
    """The launch's copy, or if the launch is unknown here, that version's. Both count as used."""
    folders = [_folder(url, name) for url in urls]
    digest = None
    if launch and (pin := _newest_pin([_pointer(folder, launch) for folder in folders])):
        version, digest = pin
    if version is None:
        return None
    paths = {folder / f"version-{version}": folder for folder in folders}
    for path in _newest_first(list(paths)):
        copy = _read(paths[path], version)
        if copy and digest in (None, copy.definition_sha256):
            _mark_used(path)
            return copy
    return None


def server_def_file(server_def: bytes) -> Path:
    path = _root().absolute() / "tasks" / _sha256(server_def)
    try:
        _write(path, server_def)
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="clusterbook-")) / "server_def"
        write_privately(path, server_def)
    return path


def _newest_pin(pointers: list[Path]) -> tuple[int, str] | None:
    # A launch id can be deleted and pinned again, and then the replica that was asked last is right.
    for pointer in _newest_first(pointers):
        with suppress(OSError, ValueError):
            version, digest = pointer.read_text().split()
            _mark_used(pointer)
            return int(version), digest
    return None


def _read(folder: Path, version: int) -> Fetched | None:
    try:
        header, _, body = (folder / f"version-{version}").read_bytes().partition(b"\n")
        definition_sha256, body_sha256 = header.decode().split()
    except (OSError, ValueError):
        return None
    return Fetched(version, definition_sha256, body) if _sha256(body) == body_sha256 else None


def _write(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            os.utime(path)
            return
    write_privately(path, data)
    _prune()


def _prune() -> None:
    oldest = time.time() - _KEPT_UNUSED
    for path in _root().glob("*/*"):
        with suppress(OSError):  # Other tasks on this disk prune too.
            if path.stat().st_mtime < oldest:
                path.unlink()


def _mark_used(path: Path) -> None:
    with suppress(OSError):  # A read-only cache can still be booted from.
        os.utime(path)


def _newest_first(paths: list[Path]) -> list[Path]:
    times = {}
    for path in paths:
        with suppress(OSError):
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _root() -> Path:
    return cache_dir() / "copies"


def _folder(url: str, name: str) -> Path:
    return _root() / _sha256(os.fsencode(f"{url}\0{name}"))[:32]


def _pointer(folder: Path, launch: str) -> Path:
    return folder / f"launch-{_sha256(os.fsencode(launch))[:32]}"


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
