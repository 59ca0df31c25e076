"""Remembers the version that this user last got or pushed, so that `push` can tell a stale file."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from clusterbook.api_types.records import VersionInfo
from clusterbook.client.settings import cache_dir
from clusterbook.files import write_privately

if TYPE_CHECKING:
    from clusterbook.client.api.records import Records


def _file(records: "Records", name: str) -> Path:
    # By token too: people who share an account have not seen each other's versions.
    connection = records.client.connection
    whose = json.dumps([sorted(connection.urls), connection.token, records.kind, name])
    return cache_dir() / "seen" / hashlib.sha256(whose.encode()).hexdigest()


def remember(records: "Records", version: VersionInfo) -> None:
    with suppress(OSError):  # Forgetting is safe: `push` then asks.
        mark = {"version": version["version"], "sha256": version["sha256"]}
        write_privately(_file(records, version["name"]), json.dumps(mark).encode())


def recall(records: "Records", name: str) -> VersionInfo | None:
    try:
        return cast(VersionInfo, json.loads(_file(records, name).read_bytes()))
    except (OSError, ValueError):
        return None


def forget(records: "Records", name: str) -> None:
    with suppress(OSError):
        _file(records, name).unlink()
