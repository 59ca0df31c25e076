"""Tells the form of a file or a paste whose user did not name one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from clusterbook.api_types.forms import FORM_OF_SUFFIX, InputForm, MessageName
from clusterbook.definition.importers import embedded
from clusterbook.definition.importers.hostlist import WORKBOOK_STARTS
from clusterbook.definition.manifests import holds_manifest
from clusterbook.errors import Invalid
from clusterbook.wire.json_syntax import decode_loosely

_LOOKED_AT = 256 * 1024
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]|\x1b(?!\[)")  # A log may have colours.
_TFJOB = re.compile(r"""\bkind["']? *+: *+["']?TFJob\b""", re.IGNORECASE)
_KUBERNETES = re.compile(r"^apiVersion:", re.MULTILINE)
_JSON_START = re.compile(r"""\{(?![{%])|\[\s*+["'{]|["']\{""")
_FIELDS_IN_BRACES = r"\w++\s*+:?\s*+[{<]\s*+(?:[}>]|[A-Za-z_]\w*+\s*+[:{<])"
_SINGLE_FIELD = r"""(?:job_name|protocol) *+: *+["']|(?:task_index|port|replica) *+:"""
_TEXT_FORMAT_START = re.compile(rf"{_FIELDS_IN_BRACES}|{_SINGLE_FIELD}|cluster\s*+[{{<]")
_TEXT_FORMAT_INSIDE = re.compile(r"\b(?:cluster|job|tasks) *+\{")
_YAML_START = re.compile(r"---|[\w.-]++:(?: |\n[ -])")


def guess_form(name: MessageName, data: bytes, filename: str = "") -> InputForm:
    by_suffix = FORM_OF_SUFFIX.get(PurePath(filename).suffix.lower())
    is_yaml_file = by_suffix == "manifest"
    if by_suffix and not is_yaml_file:
        return "manifest" if by_suffix == "json" and holds_manifest(data) else by_suffix
    if name == "ServerDef" and data.startswith(WORKBOOK_STARTS):
        return "hostlist"  # Whose reader says what to do.
    text = decode_loosely(data)
    if _CONTROL_CHARACTER.search(text):
        return "protobuf"
    if holds_manifest(data):
        return "manifest"
    start = re.sub(r"#.*", "", text[:_LOOKED_AT]).lstrip()
    if name != "ServerDef":
        return "json" if _JSON_START.match(start) else "manifest" if is_yaml_file else "text"
    if _TFJOB.search(text):
        return "tfjob"
    if _TEXT_FORMAT_START.match(start) and not is_yaml_file:
        return "text"
    if _JSON_START.match(start) or embedded.may_hold_one(text):
        return "json"
    if _KUBERNETES.search(text):
        return "tfjob"
    if is_yaml_file or _YAML_START.match(start):
        return "manifest"
    return "text" if _TEXT_FORMAT_INSIDE.search(start) else "hostlist"


@contextmanager
def assuming(form: InputForm | None) -> Iterator[None]:
    """Adds to a refusal that the form was only guessed. Give None if the user named the form."""
    try:
        yield
    except Invalid as error:
        if not form or not error.findings or not _may_come_of(form, error.findings[0]["code"]):
            raise
        first, *others = error.findings
        note = f' No format was named, so "{form}" was assumed.'
        raise Invalid(str(error) + note, [{**first, "message": first["message"] + note}, *others]) from None


def _may_come_of(form: InputForm, code: str) -> bool:
    """Whether reading a file in the wrong form could give that fault."""
    if form == "hostlist" and code.startswith("address_"):  # Any word is taken for a host.
        return True
    if form == "protobuf" and code == "unknown_field":  # Many a binary file parses as some message.
        return True
    return code in ("syntax", "encoding", "bad_protobuf", "no_tasks")
