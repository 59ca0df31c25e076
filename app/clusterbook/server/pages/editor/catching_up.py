"""Puts an edit on top of what was saved while its form was open."""

from contextlib import suppress
from dataclasses import replace

from clusterbook.errors import NotFound
from clusterbook.server.pages.editor import form
from clusterbook.server.pages.editor.clashes import Clash, Clashes, Side
from clusterbook.server.pages.editor.merge import Content, merge
from clusterbook.server.pages.shared.meanwhile import seen_fields, seen_in
from clusterbook.server.pages.shared.posts import Fields
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import records
from clusterbook.store.definitions.saves import Saved
from clusterbook.store.names import Key
from clusterbook.wire.schema import new

_SIDES: tuple[Side, ...] = ("mine", "theirs")


def catch_up(
    database: Database, caller: Caller, key: Key, fields: Fields, preview: Saved, newest: records.Opened
) -> tuple[Fields, Clashes]:
    """The form with both changes in it. While a clash is undecided, the form stays as it was typed."""

    def choice_for(clash: Clash) -> Side | None:
        for side in _SIDES:
            if fields.get(clash.field_name) == side:
                return side
        # A button decides all the others, but only against the version that its page showed.
        return next((side for side in _SIDES if fields.get(f"all-{side}") == newest.version.stamp), None)

    clashes = Clashes(choice_for)
    base = _base(database, caller, key, fields) or Content(new(newest.message.DESCRIPTOR.name))
    mine = _content(preview)
    if key.kind == "clusters" and not fields.get("profile"):
        # The preview kept or dropped the newest version's profile, but the user was editing the base's.
        mine = replace(mine, profile=base.profile if mine.transport == base.transport else None)
    merged = merge(base, mine, _content(newest), clashes)
    if clashes.undecided:
        return fields, clashes
    caught_up = form.with_message(fields, key.kind, merged.message)
    caught_up["strategy"] = merged.strategy or ""
    # A save keeps the newest version's profile by itself, as long as the options stay.
    caught_up["profile"] = "" if merged.profile == newest.version.profile else merged.profile or ""
    caught_up.pop("archived", None)
    return caught_up | seen_fields(newest), clashes


def _content(source: Saved | records.Opened) -> Content:
    return Content(source.message, source.version.strategy, source.version.profile)


def _base(database: Database, caller: Caller, key: Key, fields: Fields) -> Content | None:
    """None if the version that was edited is gone, as after restoring an older backup."""
    if seen := seen_in(fields):
        with suppress(NotFound):
            base = records.open_version(database, caller, key, str(seen.number))
            if base.version.stamp == seen.stamp:
                return _content(base)
    return None
