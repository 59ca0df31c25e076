"""One round of an edit: load a file, catch up with other people's changes, preview, save."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from clusterbook.api_types.common import Finding, Kind, Strategy
from clusterbook.definition.draft import prepare
from clusterbook.errors import BaseRequired, Forbidden, Invalid, NotFound, Stale, TooLarge
from clusterbook.server.pages.editor import form, jobs
from clusterbook.server.pages.editor.catching_up import catch_up
from clusterbook.server.pages.editor.clashes import Clashes
from clusterbook.server.pages.editor.filter_drift import drifted
from clusterbook.server.pages.editor.loading import Loaded, load
from clusterbook.server.pages.shared import meanwhile
from clusterbook.server.pages.shared.given_file import given_file
from clusterbook.server.pages.shared.posts import Fields, choice
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import records, saves
from clusterbook.store.names import Key, check_text
from clusterbook.store.tables.records import Version


def fingerprint(version: Version) -> str:
    """Names a preview, so that Save stores only what was shown."""
    return f"{version.name} {version.number} {version.sha256} {version.strategy} {version.profile}"


def opening_fields(key: Key, opened: records.Opened) -> Fields:
    fields = meanwhile.seen_fields(opened) | {"strategy": opened.version.strategy or ""}
    return form.with_message(fields, key.kind, opened.message)


@dataclass
class Edit:
    database: Database
    caller: Caller
    kind: Kind
    fields: Fields
    newest: records.Opened | None = None  # None for a new record.
    findings: dict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))  # By field.
    loaded: Loaded | None = None
    news: meanwhile.Meanwhile | None = None  # What others did while the form was open.
    clashes: Clashes | None = None  # Only while some are undecided.
    preview: saves.Saved | None = None
    before_merge: saves.Saved | None = None  # The preview as typed, if others' changes were then merged in.

    @property
    def errors(self) -> list[tuple[str, Finding]]:
        """Each error, after the name of its field."""
        return [
            (name, finding)
            for name, findings in self.findings.items()
            for finding in findings
            if finding["severity"] == "error"
        ]

    @property
    def name(self) -> str:
        return self.newest.version.name if self.newest else self.fields.get("name", "").strip()

    @property
    def strategy(self) -> Any:
        return choice(self.fields, "strategy", Strategy, "server") if self.kind == "clusters" else None

    @property
    def message(self) -> str:
        return self.fields.get("message", "").strip()

    @property
    def hosts_with_drifted_filters(self) -> list[str]:
        if self.kind != "clusters" or not self.preview:
            return []
        earlier = [source.message for source in (self.newest, self.before_merge) if source]
        hosts = [host for message in earlier for host in drifted(message, self.preview.message)]
        return list(dict.fromkeys(hosts))

    def load_file(self) -> None:
        try:
            if given := given_file(self.fields):
                self.loaded = load(self.fields, self.kind, given, self.name)
                self.fields, self.findings["paste"] = self.loaded.fields, self.loaded.findings
        except (Invalid, TooLarge) as error:
            self._refuse("paste", error)

    def review(self, to_save: bool) -> Version | None:
        """Previews the edit, and saves it only if this very preview was shown. Returns what is now stored."""
        filled_rows = [row for row in jobs.rows_of(self.fields) if not row.is_blank]
        self.fields = jobs.with_rows(self.fields, filled_rows)
        try:
            check_text("message", self.message)
        except Invalid as error:
            self._refuse("message", error)
        key = self._key()
        self._make_preview(key)
        if key is None:
            return None
        if self.newest:
            self._catch_up(key)
        else:
            self._require_unused(key)
        if self.preview is None:
            return None
        if to_save and (stored := self._stored_by_an_earlier_press(key, self.preview.version)):
            return stored
        if to_save and not self.errors and not self.news and self._was_previewed(self.preview.version):
            try:
                return self._save(key).version
            except (Stale, BaseRequired):  # Someone else saved within this very request.
                return self.review(to_save=False)
        self._place(self.preview.findings)
        return None

    def made(self, version: Version) -> bool:
        """Whether saving this form, in this request or an earlier one, is what stored that version."""
        is_mine = (version.author, version.message) == (self.caller.name, self.message)
        return is_mine and self._was_previewed(version)

    def _stored_by_an_earlier_press(self, key: Key, proposed: Version) -> Version | None:
        """A double click sends the form twice, and the browser shows only the second answer."""
        with suppress(NotFound):
            newest = records.open_version(self.database, self.caller, key).version
            if self.made(newest) and fingerprint(newest) == fingerprint(proposed):
                return newest
        return None

    def _was_previewed(self, version: Version) -> bool:
        return self.fields.get("previewed") == fingerprint(version)

    def _key(self) -> Key | None:
        try:
            key = Key(self.kind, self.name)
            self.caller.require("editor", key)
        except (Invalid, Forbidden) as error:
            self._refuse("name", error)
            return None
        return key

    def _require_unused(self, key: Key) -> None:
        with suppress(NotFound):
            if not records.open_version(self.database, self.caller, key).archived:
                self._refuse("name", f"There is already a {key}. Choose another name, or edit that one.")

    def _make_preview(self, key: Key | None) -> None:
        self.preview = None
        try:
            imported = form.read(self.kind, self.fields)
            if key is None or self.errors:
                prepare(imported, self.strategy)  # There can be no preview, but all errors are shown at once.
                return
            self.preview = saves.save(
                self.database, self.caller, key, imported, dry_run=True, **self._settings()
            )
        except Invalid as error:
            self._place(error.findings)

    def _catch_up(self, key: Key) -> None:
        """Merges in what others have saved. It looks again after each merge, as they may have saved more."""
        first_seen = meanwhile.seen_in(self.fields)
        while self.preview:
            self.newest = records.open_version(self.database, self.caller, key)
            now = meanwhile.Seen(self.newest.newest_stamp, self.newest.archived)
            if meanwhile.seen_in(self.fields) == now:
                return
            number, archived = (first_seen.number, first_seen.archived) if first_seen else (0, False)
            self.news = meanwhile.since(self.database, self.caller, key, number, archived)
            self.before_merge = self.before_merge or self.preview
            self.fields, clashes = catch_up(
                self.database, self.caller, key, self.fields, self.preview, self.newest
            )
            if clashes.undecided:
                self.clashes, self.preview = clashes, None
            else:
                self._make_preview(key)

    def _save(self, key: Key) -> saves.Saved:
        seen = meanwhile.seen_in(self.fields) if self.newest else None
        return saves.save(
            self.database,
            self.caller,
            key,
            form.read(self.kind, self.fields),
            seen_stamps={seen.stamp} if seen else None,
            seen_archived=seen.archived if seen else None,
            **self._settings(),
        )

    def _settings(self) -> dict[str, Any]:
        """What a save takes beside the definition."""
        return {
            "message": self.message,
            "strategy": self.strategy,
            "profile": self.fields.get("profile") or None,
        }

    def _place(self, findings: list[Finding]) -> None:
        for finding in findings:
            self.findings[form.field_for(self.kind, self.fields, finding)].append(finding)

    def _refuse(self, name: str, reason: Exception | str) -> None:
        self.findings[name].append(
            Finding(severity="error", code="bad_parameter", pointer="", message=str(reason))
        )
