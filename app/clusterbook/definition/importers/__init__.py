"""Reads a cluster or a profile from any of the forms that people have it in."""

import re
from pathlib import PurePath
from typing import Any

from clusterbook.api_types.forms import FORM_OF_SUFFIX, InputForm, MessageName, OutputForm
from clusterbook.definition.draft import prepare
from clusterbook.definition.imported import MESSAGE_OF, Imported
from clusterbook.definition.importers import hostlist, tf_config
from clusterbook.definition.importers.tfjob import read_tfjob
from clusterbook.definition.manifests import holds_manifest, read_manifests, write_manifest
from clusterbook.errors import Invalid
from clusterbook.findings import Report, bad_parameter, refusal
from clusterbook.text import listing
from clusterbook.wire import formats, json_reader, json_syntax
from clusterbook.wire.limits import check_size
from clusterbook.wire.schema import new
from clusterbook.wire.topology import add_job

__all__ = ["MESSAGE_OF", "TOPOLOGY_FORMS", "Imported", "convert", "guess_form", "read", "write"]

TOPOLOGY_FORMS = ("tf_config", "cluster_spec", "tfjob", "hostlist")


def read(name: MessageName, data: bytes, form: InputForm, chunk: int = 0) -> Imported:
    check_size(len(data))
    if form == "manifest" and name in MESSAGE_OF.values():
        return _only_manifest(name, data)
    report = Report()
    if name != "ServerDef" or form not in ("json", *TOPOLOGY_FORMS):
        return Imported(formats.read(name, data, form, report, chunk), report, form=form)
    text, value = json_syntax.decode_text(data), None
    if form not in ("hostlist", "tfjob"):
        value = _load_json_or_python(text, form, report)
    if form == "json":
        is_manifest = isinstance(value, dict) and "apiVersion" in value and "kind" in value
        form = "tfjob" if is_manifest else tf_config.shape_of(value)

    server_def = new(name)
    if form == "json":
        json_reader.fill(server_def, value, report)
    elif form == "tf_config":
        server_def = tf_config.read_tf_config(value, report)
    elif form == "cluster_spec":
        server_def = tf_config.read_cluster_spec(value, report)
    elif form == "hostlist":
        add_job(server_def, "worker", dict(enumerate(hostlist.read_hostlist(text, report))))
    else:
        server_def = read_tfjob(text, report)
    return Imported(server_def, report, topology_only=form in TOPOLOGY_FORMS, form=form)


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


def _load_json_or_python(text: str, form: InputForm, report: Report) -> Any:
    try:
        value = json_syntax.load(text, report)
        is_quoted_whole = isinstance(value, str) and value.lstrip().startswith("{")  # As in a pod's JSON.
        return json_syntax.load(value, report) if is_quoted_whole else value
    except Invalid as not_json:
        if not_json.findings[0]["code"] != "syntax":
            raise
        value = json_syntax.load(tf_config.python_to_json(text), report)
        if form == "json" and tf_config.shape_of(value) == "json":
            raise  # Only TF_CONFIG and ClusterSpec are known as Python dicts.
        return value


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


def guess_form(name: MessageName, data: bytes, filename: str = "") -> InputForm:
    """The form of a file or a paste whose user did not name one."""
    form: InputForm | None = FORM_OF_SUFFIX.get(PurePath(filename).suffix.lower())
    if form in (None, "manifest") and holds_manifest(data):
        return "manifest"
    if form:
        return "tfjob" if form == "manifest" else form
    try:
        text = json_syntax.decode_text(data)
    except Invalid:
        return "protobuf"
    if re.search(r"[\x00-\x08\x0e-\x1f]", text):
        return "protobuf"
    if re.search(r"\bkind[\"']?: *[\"']?TFJob\b|^apiVersion:", text, re.MULTILINE):
        return "tfjob"
    start = re.sub(r"#.*", "", text[:65536]).lstrip()
    if re.match(r"""\{|\[\s*["'{]|(export\s+)?TF_CONFIG\s*=|ClusterSpec\(""", start):
        return "json"
    return "text" if name != "ServerDef" or re.search(r"""[{<]|:\s*+["']""", start) else "hostlist"
