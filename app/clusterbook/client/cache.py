"""The folder of copies, which a thousand tasks may share over NFS, and how it is kept small.

copies/pruned                       when the folder was last searched for unused files
copies/SERVER-AND-NAME/version-3    the version's digest, the body's digest, and some task's ServerDef
copies/SERVER-AND-NAME/in-use-3     locked by each process that runs from that version
copies/SERVER-AND-NAME/launch-ID    the number and digest of the version that the launch is pinned to
copies/SERVER-AND-NAME/label-ID     the same, for a label by which the server gave that launch
copies/SERVER-AND-NAME/refused-ID   the words of a refusal
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from clusterbook.client.settings import cache_dir
from clusterbook.files import write_privately

_DAY = 24 * 3600
_KEPT_UNUSED = 30 * _DAY
_SMALL, _BLOCK = 50_000_000, 4096


def folder(url: str, name: str) -> Path:
    return _root() / key(url, name)


def key(*parts: object) -> str:
    return hashlib.sha256(os.fsencode("\0".join(map(str, parts)))).hexdigest()[:32]


def write(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            mark_used(path)
            return
    write_privately(path, data)


def mark_used(path: Path) -> None:
    with suppress(OSError):  # A read-only cache can still be booted from.
        os.utime(path)


@contextmanager
def in_use(folders: list[Path], version: int) -> Iterator[None]:
    """Keeps a version's copy and its launches from being pruned, however long the run takes."""
    with ExitStack() as stack:
        for place in folders:
            with suppress(OSError):
                marker = place / f"in-use-{version}"
                descriptor = os.open(marker, os.O_RDONLY | os.O_CREAT, 0o600)
                stack.callback(os.close, descriptor)
                stack.callback(mark_used, marker)
                mark_used(marker)
                lock(descriptor, shared=True)
        yield


def lock(descriptor: int, shared: bool) -> None:
    """Until the descriptor is closed, or its process dies. Raises OSError instead of waiting."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


def prune() -> None:
    """Removes what has been unused for 30 days. Only one task a day pays for the search.

    A small cache is left alone, since nothing shows whether a run that only fetched is still going.
    """
    stamp = _root() / "pruned"
    with suppress(OSError):
        if stamp.exists() and _age(stamp) < _DAY:
            return
        stamp.touch(mode=0o600)
        if sum(max(path.stat().st_size, _BLOCK) for path in _root().glob("*/*")) < _SMALL:
            return
        for place in _root().glob("*/"):
            with suppress(OSError):  # Another task may be pruning too.
                _prune_folder(place)


def _prune_folder(place: Path) -> None:
    running = {_version_of(marker) for marker in place.glob("in-use-*") if _is_in_use(marker)}
    for path in place.iterdir():
        # A refusal stays until the server takes it back, since the copy that it overrules may be in use.
        is_refusal = path.name.startswith("refused-")
        if not is_refusal and _age(path) > _KEPT_UNUSED and _version_of(path) not in running:
            path.unlink()


def _is_in_use(marker: Path) -> bool:
    """Locked now, or within the last 30 days."""
    with marker.open("r+b") as file:
        try:
            lock(file.fileno(), shared=False)
        except OSError:
            mark_used(marker)
    return _age(marker) <= _KEPT_UNUSED


def _version_of(path: Path) -> str:
    if path.name.startswith(("launch-", "label-")):
        return path.read_text(errors="replace").partition(" ")[0]
    return path.name.rpartition("-")[2]


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _root() -> Path:
    return cache_dir() / "copies"
