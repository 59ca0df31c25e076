"""One round of an edit: load a file, carry the edit over a newer version, preview it, save it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from clusterbook.api_types.common import Finding, Kind, Strategy
from clusterbook.api_types.forms import InputForm
from clusterbook.api_types.records import Change
from clusterbook.definition import importers
from clusterbook.definition.diff import diff
from clusterbook.definition.draft import prepare
from clusterbook.definition.merge import merge, merge_values
from clusterbook.errors import BaseRequired, Forbidden, Invalid, NotFound, Stale, TooLarge
from clusterbook.server.pages.editor import form, jobs
from clusterbook.server.pages.given_file import given_file
from clusterbook.server.pages.posts import Fields, choice
from clusterbook.store import records, saves, versions
from clusterbook.store.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.names import Key, check_text
from clusterbook.store.tables.records import Version
from clusterbook.wire.json_syntax import decode_text
from clusterbook.wire.schema import new


@dataclass(frozen=True)
class Race:
    """What was saved while this edit was open."""

    base: int
    theirs: Version
    changes: list[Change]
    clashes: list[Change]  # `before` is their value, and `after` the one that this edit keeps.


def fingerprint(version: Version) -> str:
    """Names a preview, so that Save stores only what was shown."""
    return f"{version.name} {version.number} {version.sha256} {version.strategy} {version.profile}"


def opening_fields(key: Key, opened: records.Opened) -> Fields:
    version = opened.version
    fields = {"base": version.stamp, "strategy": version.strategy or ""}
    return form.with_message(fields, key.kind, opened.message)


@dataclass
class Edit:
    database: Database
    caller: Caller
    kind: Kind
    fields: Fields
    newest: records.Opened | None = None  # None for a new record.
    findings: dict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))  # By field.
    race: Race | None = None
    preview: saves.Saved | None = None

    @property
    def errors(self) -> list[tuple[str, Finding]]:
        return [
            (at, one) for at, found in self.findings.items() for one in found if one["severity"] == "error"
        ]

    @property
    def strategy(self) -> Any:
        return choice(self.fields, "strategy", Strategy, "server") if self.kind == "clusters" else None

    def load_file(self) -> None:
        """Moves a paste or an upload into the form. One that has errors stays in the paste box."""
        name = importers.MESSAGE_OF[self.kind]
        try:
            given = given_file(self.fields)
        except (Invalid, TooLarge) as error:
            self._refuse("paste", str(error))
            return
        if given is None:
            return
        data, filename = given
        self.fields.pop("upload_data", None)
        source = choice(self.fields, "from", InputForm) or importers.guess_form(name, data, filename)
        try:
            imported = importers.read(name, data, source)
            message = prepare(imported, self.strategy).message
        except Invalid as error:
            self.findings["paste"] = error.findings
            if source not in ("protobuf", "delimited"):
                with suppress(Invalid):
                    self.fields["paste"] = decode_text(data)
            return
        self.findings["paste"] = imported.report.findings
        self.fields |= {"paste": "", "from": ""}
        if imported.topology_only:
            self.fields = jobs.with_jobs_of(self.fields, message)
        else:
            self.fields = form.with_message(self.fields, self.kind, message)

    def review(self, to_save: bool) -> saves.Saved | None:
        """Previews the edit. Saves it, and returns the outcome, only if this very preview was shown."""
        rows = [row for row in jobs.rows_of(self.fields) if "".join(row).strip()]
        self.fields = jobs.with_rows(self.fields, rows)
        key = self._key()
        try:
            check_text("message", self.fields.get("message", ""))
        except Invalid as error:
            self._refuse("message", str(error))
        try:
            imported = form.read(self.kind, self.fields)
            if key is None or self.errors:
                prepare(imported, self.strategy)
                return None
            if self._catch_up(key, imported):
                imported = form.read(self.kind, self.fields)
            self.preview = self._save(key, imported, dry_run=True)
            self._place(self.preview.findings)
            if to_save and self.fields.get("previewed") == fingerprint(self.preview.version):
                return self._save(key, imported, dry_run=False)
        except Invalid as error:
            self._place(error.findings)
        except (Stale, BaseRequired):  # Someone saved within this very request.
            if self.newest and key:
                self.newest = records.open_version(self.database, self.caller, key)
            self.findings.clear()
            self.preview = None
            return self.review(to_save=False)
        return None

    def _key(self) -> Key | None:
        if self.newest:
            return Key(self.kind, self.newest.version.name)
        try:
            key = Key(self.kind, self.fields.get("name", "").strip())
            self.caller.require("editor", key)
        except (Invalid, Forbidden) as error:
            self._refuse("name", str(error))
            return None
        with suppress(NotFound):
            if not records.open_version(self.database, self.caller, key).archived:
                self._refuse("name", f"There is already a {key}. Choose another name, or edit that one.")
        return key

    def _catch_up(self, key: Key, imported: importers.Imported) -> bool:
        """If the record has moved, rewrites the form as this edit on top of the newest version."""
        theirs, edited = self.newest, self.fields.get("base", "")
        if theirs is None or edited == theirs.version.stamp:
            return False
        mine = prepare(imported, self.strategy).message
        base = self._base(key, edited)
        merged = merge(base.message if base else new(importers.MESSAGE_OF[self.kind]), mine, theirs.message)
        strategy = merge_values(base and base.version.strategy, self.strategy, theirs.version.strategy)
        their_values = versions.values_of(theirs.version, theirs.message)
        changes = diff(versions.values_of(base.version, base.message) if base else {}, their_values)
        kept = versions.values_of(theirs.version, merged) | ({"strategy": strategy} if strategy else {})
        their_paths = {change["path"] for change in changes}
        clashes = [change for change in diff(their_values, kept) if change["path"] in their_paths]
        self.race = Race(base.version.number if base else 0, theirs.version, changes, clashes)
        self.fields = form.with_message(self.fields, self.kind, merged)
        self.fields |= {"base": theirs.version.stamp, "strategy": strategy or ""}
        return True

    def _base(self, key: Key, edited: str) -> records.Opened | None:
        """None if the version that was edited is gone, as after restoring an older backup."""
        with suppress(NotFound, Invalid):
            base = records.open_version(self.database, self.caller, key, edited.partition("-")[0])
            if base.version.stamp == edited:
                return base
        return None

    def _save(self, key: Key, imported: importers.Imported, dry_run: bool) -> saves.Saved:
        return saves.save(
            self.database,
            self.caller,
            key,
            imported,
            seen_stamps={self.fields["base"]} if self.newest and not self.newest.archived else None,
            message=self.fields.get("message", "").strip(),
            strategy=self.strategy,
            profile=self.fields.get("profile") or None,
            dry_run=dry_run,
        )

    def _place(self, findings: list[Finding]) -> None:
        for finding in findings:
            self.findings[form.field_at(self.kind, self.fields, finding["pointer"])].append(finding)

    def _refuse(self, name: str, message: str) -> None:
        self.findings[name].append(
            Finding(severity="error", code="bad_parameter", pointer="", message=message)
        )
