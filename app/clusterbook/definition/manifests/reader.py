"""Reads a file of manifests."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast, get_args

from clusterbook.api_types.common import Kind, Strategy, noun_of
from clusterbook.definition.imported import MESSAGE_OF, Imported
from clusterbook.definition.manifests.jobs import JobsReader
from clusterbook.definition.manifests.lines import line_finder
from clusterbook.definition.names import check_label, check_name
from clusterbook.definition.yaml_syntax import Document, Mapping, load_documents, split_lines
from clusterbook.errors import Invalid
from clusterbook.findings import Report, child, in_file, refusal
from clusterbook.text import did_you_mean, listing, quote
from clusterbook.wire import json_reader
from clusterbook.wire.json_syntax import decode_text
from clusterbook.wire.limits import check_size, check_value_count
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder
from clusterbook.wire.schema import Message, new

_KINDS: dict[str, Kind] = {"Cluster": "clusters", "Profile": "profiles"}
_KEYS: dict[Kind, tuple[str, ...]] = {
    "clusters": ("kind", "name", "strategy", "profile", "jobs", "options", "labels"),
    "profiles": ("kind", "name", "options", "labels"),
}
_KIND_LINE = re.compile(rb"""\bkind["']? *+:\s*+["']?(?:cluster|profile)["']? *+(?:[,}#\r\n]|\Z)""", re.I)
_KUBERNETES_LINE = re.compile(rb"""\bapiVersion["']? *+:""")
_NAME_LINE = re.compile(rb"^name *+:", re.MULTILINE)
_CONTENT_LINE = re.compile(rb"^(?:strategy *+:|jobs *+:[\s{]++(?:chief|worker|ps) *+:)", re.MULTILINE)
_ANY_KIND_LINE = re.compile(rb"^kind *+:", re.MULTILINE)
_JOBS_OR_OPTIONS_LINE = re.compile(rb"^(?:jobs|options) *+:", re.MULTILINE)


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    name: str
    line: int
    imported: Imported  # Its report holds the faults of reading, for `prepare` to raise with the rules' own.
    _lines_before: int = field(repr=False)
    _source: str = field(repr=False)

    @property
    def text(self) -> str:
        """This manifest alone, on the lines that it has in its file."""
        return "\n" * self._lines_before + self._source


def holds_manifest(data: bytes) -> bool:
    """Tells a file of manifests from other YAML, even if it does not parse or its kind is misspelt."""
    # Without its zero bytes, UTF-16 has the same keys as UTF-8, and no code page stands in the way.
    data = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"\n")
    kinds = len(_KIND_LINE.findall(data))
    if kubernetes_resources := len(_KUBERNETES_LINE.findall(data)):
        # Kubeflow has a kind Profile too, and several operators have a Cluster.
        return kinds > kubernetes_resources or bool(kinds and _CONTENT_LINE.search(data))
    if kinds or not _NAME_LINE.search(data):
        return bool(kinds)
    has_misspelt_kind = _ANY_KIND_LINE.search(data) and _JOBS_OR_OPTIONS_LINE.search(data)
    return bool(has_misspelt_kind or _CONTENT_LINE.search(data))


def read_manifests(data: bytes, file: str = "") -> list[Manifest]:
    """Raises Invalid only if the YAML does not parse, or a document has no usable kind and name."""
    check_size(len(data))
    try:
        text = decode_text(data)
        lines = split_lines(text)
        manifests, address_count = [], 0
        for document in load_documents(text):
            manifest, addresses = _read(document, lines, file)
            manifests.append(manifest)
            address_count += addresses
            check_value_count(address_count)  # Each range is short to write, so a file could hold billions.
        return manifests
    except Invalid as error:
        findings = in_file(error.findings, file)
        raise Invalid(findings[0]["message"], findings) from None


def _read(document: Document, lines: list[str], file: str) -> tuple[Manifest, int]:
    """Also gives the number of addresses that were made."""
    kind, name = _identify(document)
    manifest, message, report = document.value, new(MESSAGE_OF[kind]), Report()
    jobs = JobsReader(report)
    report.locate(line_finder(document, jobs.lines), file)
    _check_keys(manifest, kind, message, report)
    _read_options(manifest.get("options"), message, report)
    strategy = profile = None
    if kind == "clusters":
        strategy = _strategy(manifest.get("strategy"), report)
        profile = _profile(manifest.get("profile"), message, report)
        if manifest.get("jobs") is not None:
            with _reported(report, "/cluster/job"):
                jobs.read(manifest["jobs"], message)
    labels = _labels(manifest.get("labels"), report)
    imported = Imported(
        message, report, form="manifest", name=name, strategy=strategy, profile=profile, labels=labels
    )
    source = "\n".join(lines[document.span]) + "\n"
    return Manifest(kind, name, document.line, imported, document.span.start, source), jobs.address_count


@contextmanager
def _reported(report: Report, pointer: str) -> Iterator[None]:
    """Reports a refusal at its line, and goes on to the manifest's other keys."""
    try:
        yield
    except Invalid as error:
        report.error(error.findings[0]["code"], pointer, str(error))


def _identify(document: Document) -> tuple[Kind, str]:
    manifest, key = document.value, "kind"
    try:
        if not isinstance(manifest, Mapping):
            raise _fault(f'A manifest starts like "kind: Cluster", but this is {quote(manifest)}.')
        kind = _kind(manifest)
        key = "name"
        name = _text("name", manifest.get("name"))
        check_name(noun_of(kind), name)
    except Invalid as error:
        line = manifest.lines.get(key, document.line) if isinstance(manifest, Mapping) else document.line
        raise refusal("manifest", f"/{key}", f"Line {line}: {error}", line) from None
    return kind, name


def _kind(manifest: Mapping) -> Kind:
    if "kind" not in manifest:
        raise _fault(
            f"This YAML has no kind, only {listing(manifest)}, so it is neither a manifest nor a TFJob. "
            'A manifest has "kind: Cluster", a name and jobs.'
        )
    kind = _text("kind", manifest["kind"])
    if kind == "TFJob":
        raise _fault("This is a TFJob, which has a format of its own. Read it as tfjob.")
    if kind not in _KINDS:
        raise _fault(
            f"A manifest's kind is Cluster or Profile, not {quote(kind)}.{did_you_mean(kind, _KINDS)}"
        )
    return _KINDS[kind]


def _text(key: str, value: Any) -> str:
    if value is None:
        raise _fault(f"The manifest has no {key}. Add one.")
    if not isinstance(value, str):
        raise _fault(f"Expected text for the {key}, but found {quote(value)}.")
    if placeholder := find_placeholder(value):
        raise _fault(f"The {key} has {quote(placeholder[0])}, {NOT_FILLED_IN}.")
    return str(value)


def _fault(message: str) -> Invalid:
    return refusal("manifest", "", message)


def _check_keys(manifest: Mapping, kind: Kind, message: Message, report: Report) -> None:
    for key in manifest:
        if key in _KEYS[kind]:
            continue
        if key == "cluster" and kind == "clusters":
            hint = ' The jobs go under "jobs".'
        elif key in json_reader.spellings(message.DESCRIPTOR):
            hint = ' Move it under "options".'
        else:
            hint = report.hint(key, _KEYS[kind]) or f" Its keys are {listing(_KEYS[kind])}."
        problem = f"A {manifest['kind']} has no key {quote(key)}.{hint}"
        report.error_at(manifest.lines[key], "unknown_field", child("", key), problem)


def _read_options(options: Any, message: Message, report: Report) -> None:
    if isinstance(options, dict) and "cluster" in options:
        report.error("manifest", "/options/cluster", 'The jobs go under "jobs", not among the options.')
    elif isinstance(options, dict):
        with _reported(report, "/options"):
            json_reader.fill(message, options, report)
    elif options is not None:
        report.error("wrong_type", "/options", f"Expected options by name, but found {quote(options)}.")


def _strategy(value: Any, report: Report) -> Strategy:
    strategies = get_args(Strategy)
    if value in strategies:
        return cast(Strategy, value)
    if value is not None:
        hint = did_you_mean(str(value), strategies)
        report.error(
            "manifest", "/strategy", f"{quote(value)} is no strategy.{hint} Use one of {listing(strategies)}."
        )
    return "server"


def _profile(value: Any, server_def: Message, report: Report) -> str | None:
    if value is None:
        return None
    with _reported(report, "/profile"):
        profile = _text("profile", value)
        name, at, ref = profile.partition("@")
        check_name("profile", name)
        if at:
            check_name("version or label", ref)
        if server_def.default_session_config.HasField("rpc_options"):
            report.error(
                "manifest",
                "/default_session_config/rpc_options",
                f"The profile {quote(profile)} would replace these rpc_options. Remove them, or the profile.",
            )
        return profile
    return None


def _labels(value: Any, report: Report) -> tuple[str, ...]:
    if value is None:
        return ()
    labels = []
    for position, label in enumerate(value if isinstance(value, list) else [value]):
        with _reported(report, f"/labels/{position}"):
            check_label(_text("label", label))
            labels.append(str(label))
    return tuple(dict.fromkeys(labels))
