"""Reads a cluster or a profile from any of the forms that people have it in."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from clusterbook.api_types.common import Kind
from clusterbook.api_types.forms import FORM_OF_SUFFIX, InputForm, MessageName, OutputForm
from clusterbook.definition.importers import hostlist, tf_config
from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.wire import formats, json_reader, json_syntax
from clusterbook.wire.limits import check_size
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import add_job

MESSAGE_OF: dict[Kind, MessageName] = {"clusters": "ServerDef", "profiles": "RPCOptions"}
TOPOLOGY_FORMS = ("tf_config", "cluster_spec", "tfjob", "hostlist")


@dataclass(frozen=True)
class Imported:
    message: Message
    report: Report = field(default_factory=Report)
    topology_only: bool = False


def read(name: MessageName, data: bytes, form: InputForm, chunk: int = 0) -> Imported:
    check_size(len(data))
    report = Report()
    if name != "ServerDef" or form not in ("json", *TOPOLOGY_FORMS):
        return Imported(formats.read(name, data, form, report, chunk), report)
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
        from clusterbook.definition.importers.tfjob import read_tfjob  # YAML is slow to import

        server_def = read_tfjob(text, report)
    return Imported(server_def, report, topology_only=form in TOPOLOGY_FORMS)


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
    return formats.write(imported.message, target)


def guess_form(name: MessageName, data: bytes, filename: str = "") -> InputForm:
    """The form of a file or a paste whose user did not name one."""
    if form := FORM_OF_SUFFIX.get(PurePath(filename).suffix.lower()):
        return form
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
