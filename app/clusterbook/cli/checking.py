"""Checks files as a save would, with no server."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from clusterbook.api_types.common import Finding, Kind, Strategy
from clusterbook.api_types.forms import InputForm
from clusterbook.definition import importers
from clusterbook.definition.draft import Draft, prepare
from clusterbook.definition.manifest_set import read_set
from clusterbook.errors import Invalid
from clusterbook.findings import in_file
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import task_count


@dataclass
class Checked:
    """One definition. It has no digest if it has errors, or uses a profile that only a server has."""

    file: str
    findings: list[Finding]
    name: str | None = None
    sha256: str | None = None
    task_count: int | None = None

    def passes(self, strict: bool) -> bool:
        return not any(strict or finding["severity"] == "error" for finding in self.findings)


def check_files(
    files: dict[str, bytes], kind: Kind, form: InputForm | None, strategy: Strategy | None
) -> Iterator[Checked]:
    """`kind` is what a file holds unless it is a manifest, which says so itself."""
    message_name = importers.MESSAGE_OF[kind]
    manifest_files = []
    for file, data in files.items():
        chosen = form or importers.guess_form(message_name, data, file)
        if chosen == "manifest":
            manifest_files.append((file, data))
            continue
        try:
            with importers.assuming(None if form else chosen):
                checked = _passed(file, prepare(importers.read(message_name, data, chosen), strategy))
        except Invalid as error:
            checked = Checked(file, error.findings)
        if len(files) > 1:
            checked.findings = in_file(checked.findings, file)
        yield checked
    yield from _check_manifests(manifest_files, strategy)


def _check_manifests(files: list[tuple[str, bytes]], strategy: Strategy | None) -> Iterator[Checked]:
    found = read_set(files)
    for finding in found.unreadable:
        yield Checked(finding["file"], [finding])
    profiles: dict[str, Message] = {}
    for file, manifest in found.manifests:
        wanted = manifest.imported.profile
        try:
            draft = prepare(manifest.imported, strategy, profile=profiles.get(wanted or ""))
        except Invalid as error:
            yield Checked(file, in_file(error.findings, file), manifest.name)
            continue
        if manifest.kind == "profiles":
            profiles[manifest.name] = draft.message
        checked = _passed(file, draft, manifest.name)
        if wanted and wanted not in profiles:
            checked.sha256 = None
        yield checked


def _passed(file: str, draft: Draft, name: str | None = None) -> Checked:
    tasks = task_count(draft.message) if draft.message.DESCRIPTOR.name == "ServerDef" else None
    return Checked(file, draft.findings, name, hashlib.sha256(draft.body).hexdigest(), tasks)
