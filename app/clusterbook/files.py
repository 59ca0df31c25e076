"""Writes a file that only its owner can read, and that is never seen half written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only if the block ends without an error."""
    path.parent.stat()  # So that a missing folder is reported by its own name.
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def write_privately(path: Path, data: bytes) -> None:
    """Also makes the folders that are missing."""
    make_private_folder(path.parent)
    with replacing(path) as file:
        file.write(data)


def make_private_folder(folder: Path) -> None:
    """`mkdir(parents=True)` would leave the folders above it open to everyone."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
