"""Stops a change whose author has not seen the newest version of the record."""

from collections.abc import Collection

from clusterbook.errors import Stale
from clusterbook.store.names import Key
from clusterbook.store.tables.records import Version
from clusterbook.text import quote

ANY = "*"
# The stamps of the versions that a writer has seen, or ANY. None when the writer does not say.
SeenStamps = Collection[str] | None


def require_newest(key: Key, newest: Version, seen_stamps: SeenStamps) -> None:
    if seen_stamps is None or ANY in seen_stamps or newest.stamp in seen_stamps:
        return
    note = f" ({quote(newest.message)})" if newest.message else ""
    raise Stale(
        f"The {key} is at version {newest.number}, saved by {newest.author}{note}, "
        "which is not the one that you saw. Get it and make your change again."
    )
