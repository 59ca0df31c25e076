"""Moves a pasted or uploaded file into the editor's form."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from clusterbook.api_types.common import Finding, Kind, noun_of
from clusterbook.api_types.forms import InputForm
from clusterbook.definition import importers
from clusterbook.definition.draft import prepare
from clusterbook.definition.imported import MESSAGE_OF, Imported
from clusterbook.definition.manifests import Manifest, read_manifests
from clusterbook.errors import Invalid
from clusterbook.findings import bad_parameter
from clusterbook.server.pages.editor import form, jobs
from clusterbook.server.pages.shared.given_file import GivenFile
from clusterbook.server.pages.shared.posts import Fields, choice
from clusterbook.text import listing, plural, quote
from clusterbook.wire import formats
from clusterbook.wire.json_syntax import decode_text

_BINARY_FORMS = ("protobuf", "delimited")


@dataclass
class Loaded:
    """What became of a file."""

    fields: Fields
    read_as: InputForm
    succeeded: bool = False
    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def load(fields: Fields, kind: Kind, given: GivenFile, record_name: str) -> Loaded:
    """A file that has errors stays in the form, to be mended. `record_name` is empty until there is one."""
    message_name = MESSAGE_OF[kind]
    source = choice(fields, "from", InputForm) or importers.guess_form(message_name, given.data, given.name)
    loaded = Loaded(dict(fields), source)
    imported = None
    try:
        if source == "manifest" and len(manifests := read_manifests(given.data)) > 1:
            imported = _choose_manifest(manifests, kind, record_name).imported
            loaded.remarks.append(f"Of the file's {len(manifests):,} manifests, only this one is read.")
        else:
            imported = importers.read(message_name, given.data, source)
        loaded.read_as = imported.form or source
        # The preview checks the strategy's rules, when the form can still be changed to meet them.
        message = prepare(replace(imported, strategy=None)).message
    except Invalid as error:
        loaded.findings = error.findings
        _hand_back(loaded, given, imported)
        return loaded
    loaded.succeeded, loaded.findings = True, imported.report.findings
    loaded.fields.pop("upload_data", None)
    loaded.fields |= {"paste": "", "from": ""}
    if imported.topology_only:
        loaded.fields = jobs.with_jobs_of(loaded.fields, message)
    else:
        loaded.fields = form.with_message(loaded.fields, kind, message)
        loaded.fields["profile"] = imported.profile or ""
    if imported.name:
        _take_from_manifest(loaded, imported, record_name)
    return loaded


def _choose_manifest(manifests: list[Manifest], kind: Kind, record_name: str) -> Manifest:
    of_kind = [manifest for manifest in manifests if manifest.kind == kind]
    chosen = [manifest for manifest in of_kind if manifest.name == record_name] or of_kind
    if len(chosen) == 1:
        return chosen[0]
    raise bad_parameter(
        f"The file describes {plural(len(of_kind), noun_of(kind))} "
        f"({listing([manifest.name for manifest in of_kind])}), and the editor takes one: the one with the "
        "form's name. Keep only that, or save them all with clusterbook apply."
    )


def _take_from_manifest(loaded: Loaded, imported: Imported, record_name: str) -> None:
    loaded.fields["strategy"] = imported.strategy or ""
    if not record_name:
        loaded.fields["name"] = imported.name or ""
    elif imported.name != record_name:
        loaded.remarks.append(
            f"The manifest's name, {quote(imported.name)}, is not used: this stays {quote(record_name)}."
        )
    if imported.labels:
        loaded.remarks.append(
            f"The editor moves no labels. After saving, set {listing(imported.labels)} on the History page."
        )


def _hand_back(loaded: Loaded, given: GivenFile, imported: Imported | None) -> None:
    """Puts the file into the paste box, as text. One that cannot be text stays an upload."""
    if loaded.read_as not in _BINARY_FORMS:
        with suppress(Invalid):
            loaded.fields["paste"] = decode_text(given.data)
            loaded.fields.pop("upload_data", None)
    elif imported:
        loaded.fields |= {"paste": formats.write(imported.message, "json").decode(), "from": ""}
        loaded.fields.pop("upload_data", None)
        loaded.remarks.append("It is in the paste box as JSON, where you can mend it.")
