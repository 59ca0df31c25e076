"""Reads a cluster or a profile from any of the forms that people have it in."""

from typing import Any

from clusterbook.api_types.forms import InputForm, MessageName, OutputForm
from clusterbook.definition.draft import prepare
from clusterbook.definition.imported import MESSAGE_OF, Imported
from clusterbook.definition.importers import embedded, tf_config
from clusterbook.definition.importers.guess import assuming, guess_form
from clusterbook.definition.importers.hostlist import read_hostlist
from clusterbook.definition.importers.tfjob import read_tfjob
from clusterbook.definition.manifests import holds_manifest, read_manifests, write_manifest
from clusterbook.errors import Invalid
from clusterbook.findings import Report, bad_parameter, refusal
from clusterbook.text import listing
from clusterbook.wire import formats, json_reader, json_syntax
from clusterbook.wire.limits import check_size
from clusterbook.wire.schema import Message, new

__all__ = ["MESSAGE_OF", "TOPOLOGY_FORMS", "Imported", "assuming", "convert", "guess_form", "read", "write"]

TOPOLOGY_FORMS = ("tf_config", "cluster_spec", "tfjob", "hostlist")
_ADVICE_FOR = {
    "text": "It looks like protobuf text, whose format is text.",
    "tfjob": "It looks like Kubernetes YAML. A TFJob's format is tfjob.",
    "manifest": 'It looks like YAML. Write it as JSON, or as a manifest that starts with "kind: Cluster".',
}


def read(name: MessageName, data: bytes, form: InputForm, chunk: int = 0) -> Imported:
    check_size(len(data))
    # JSON is the API's default, and would give only the jobs of a manifest that writes them in braces.
    is_manifest = form == "manifest" or (form == "json" and b"kind" in data and holds_manifest(data))
    if is_manifest and name in MESSAGE_OF.values():
        return _only_manifest(name, data)
    report = Report()
    if name != "ServerDef" or form not in ("json", *TOPOLOGY_FORMS):
        return Imported(formats.read(name, data, form, report, chunk), report, form=form)
    if form == "hostlist":
        server_def = read_hostlist(data, report)
    elif form == "tfjob":
        server_def = read_tfjob(json_syntax.decode_text(data), report)
    else:
        server_def, form = _read_by_shape(json_syntax.decode_text(data), form, report)
    return Imported(server_def, report, topology_only=form in TOPOLOGY_FORMS, form=form)


def _read_by_shape(text: str, form: InputForm, report: Report) -> tuple[Message, InputForm]:
    """For the forms that are written as JSON. Also gives the one that the text turned out to be."""
    value = _load_dictionary(text, form, report)
    shape = tf_config.shape_of(value)
    if form == "json" and _is_kubernetes(value):
        return read_tfjob(text, report), "tfjob"
    if form == "tf_config" or shape == "tf_config":
        return tf_config.read_tf_config(value, report), "tf_config"
    if form == "cluster_spec" or shape == "cluster_spec":
        return tf_config.read_cluster_spec(value, report), "cluster_spec"
    server_def = new("ServerDef")
    json_reader.fill(server_def, value, report)
    return server_def, "json"


def _only_manifest(name: MessageName, data: bytes) -> Imported:
    manifests = read_manifests(data)
    if not manifests:
        raise refusal("manifest", "", 'The input has no manifest. One starts with "kind: Cluster".')
    if len(manifests) > 1:
        names = listing([manifest.name for manifest in manifests])
        raise refusal(
            "manifest",
            "",
            f"The input holds {len(manifests):,} manifests ({names}), where one is expected. "
            "Keep one, or save them all with clusterbook apply.",
        )
    [manifest] = manifests
    if MESSAGE_OF[manifest.kind] != name:
        found, expected = ("cluster", "profile") if manifest.kind == "clusters" else ("profile", "cluster")
        raise refusal(
            "manifest", "/kind", f"The manifest describes a {found}, where a {expected} is expected."
        )
    return manifest.imported


def _load_dictionary(text: str, form: InputForm, report: Report) -> Any:
    """The JSON that the text is, or else the one TF_CONFIG or ClusterSpec that it holds."""
    try:
        value = json_syntax.load(text, report)
    except Invalid as not_json:
        if not_json.findings[0]["code"] != "syntax":
            raise
        value = embedded.take_only_one(text, report)
        # A ServerDef is read strictly, as JSON alone.
        if value is None or (form == "json" and tf_config.shape_of(value) == "json"):
            raise _with_likely_form(not_json, text) from None
        return value
    is_itself = isinstance(value, dict) and ("cluster" in value or value.get("kind") == "TFJob")
    if isinstance(value, str) or (not is_itself and "TF_CONFIG" in text):  # As in a pod's JSON.
        return embedded.take_only_one(text, report) or value
    return value


def _with_likely_form(not_json: Invalid, text: str) -> Invalid:
    """JSON is the API's default, so it is also what a file is read as when its sender named no format."""
    advice = _ADVICE_FOR.get(guess_form("ServerDef", text.encode()))
    if advice is None:
        return not_json
    return refusal("syntax", "", f"{not_json} {advice}", not_json.findings[0].get("line"))


def _is_kubernetes(value: object) -> bool:
    return isinstance(value, dict) and "apiVersion" in value and "kind" in value


def convert(name: MessageName, data: bytes, source: InputForm, target: OutputForm, chunk: int = 0) -> bytes:
    """From one form to another, checking the schema only."""
    imported = read(name, data, source, chunk)
    imported.report.raise_errors()
    return write(imported, target)


def write(imported: Imported, form: OutputForm, name: str = "unnamed") -> bytes:
    """A manifest describes what would be saved, so it alone must pass the rules, and needs a name."""
    if form != "manifest":
        return formats.write(imported.message, form)
    if imported.message.DESCRIPTOR.name not in MESSAGE_OF.values():
        raise bad_parameter("Only a ServerDef or an RPCOptions can be written as a manifest.")
    return write_manifest(
        prepare(imported).message,
        imported.name or name,
        strategy=imported.strategy,
        profile=imported.profile,
        labels=imported.labels,
    )
