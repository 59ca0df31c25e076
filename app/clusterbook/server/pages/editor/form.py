"""A message as the editor's fields, and back, so exactly that opening and saving changes nothing."""

import re
from collections.abc import Callable
from typing import Any

from clusterbook.api_types.common import Finding, Kind
from clusterbook.definition.importers import MESSAGE_OF, Imported
from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.server.pages.editor import jobs
from clusterbook.server.pages.editor.controls import BY_POINTER, CONFIG, FILTERS
from clusterbook.server.pages.editor.filter_lines import read_filters, write_filters
from clusterbook.server.pages.shared.posts import Fields
from clusterbook.wire import formats, json_reader
from clusterbook.wire.schema import Message, new


def with_message(fields: Fields, kind: Kind, message: Message) -> Fields:
    fields = fields | option_fields(kind, message)
    return jobs.with_jobs_of(fields, message) if kind == "clusters" else fields


def option_fields(kind: Kind, message: Message) -> Fields:
    """Every field but the jobs. What no control takes out of the session config is left as `rest`."""
    left = new(MESSAGE_OF[kind])
    left.CopyFrom(message)
    fields = {}
    for pointer, control in BY_POINTER[kind].items():
        value = _take(left, pointer.split("/")[1:])
        fields[control.name] = "" if value is None else "on" if control.is_switch else str(value)
    if kind == "clusters":
        has_filters = message.HasField(FILTERS)
        fields["filters"] = write_filters(message.cluster_device_filters) if has_filters else ""
        fields["rest"] = formats.write(left.default_session_config, "text").decode()
        # An empty config and no config look the same as text, but differ in bytes.
        fields["empty_config"] = "on" if left.HasField(CONFIG) and not fields["rest"] else ""
    return fields


def _take(holder: Any, steps: list[str]) -> Any:
    """Removes the value at that path, with any message that held nothing else. None if it is not set."""
    step, *deeper = steps
    if not hasattr(holder, "ListFields"):  # A map, such as device_count.
        return holder.pop(step) if step in holder else None
    # ListFields, unlike a comparison with zero, counts -0.0 as set.
    value = next((value for field, value in holder.ListFields() if field.name == step), None)
    if value is None or not deeper:
        holder.ClearField(step)
        return value
    taken = _take(value, deeper)
    if taken is not None and hasattr(value, "ListFields") and not value.ListFields():
        holder.ClearField(step)
    return taken


def read(kind: Kind, fields: Fields) -> Imported:
    """What could be read, with a finding for each field that could not."""
    message, report = new(MESSAGE_OF[kind]), Report()
    if kind == "clusters":
        _read_text(message, CONFIG, fields.get("rest", ""), _read_config, report)
        _read_text(message, FILTERS, fields.get("filters", ""), read_filters, report)
        if fields.get("empty_config"):
            message.default_session_config.SetInParent()
    for pointer, control in BY_POINTER[kind].items():
        if text := fields.get(control.name, "").strip():
            steps = pointer.split("/")[1:]
            if _take(message, steps) is not None:
                problem = f'{control.name} is set here and in the field "{control.label}". Remove one.'
                report.error("duplicate_field", f"/{CONFIG}", problem)
            value: Any = control.is_switch or re.sub(r"^\.(?=[0-9])", "0.", text)  # JSON has no ".9".
            for step in reversed(steps):
                value = {step: value}
            json_reader.fill(message, value, report)
    if kind == "clusters":
        jobs.read_jobs(fields, message, report)
    return Imported(message, report)


def _read_config(text: str) -> Message:
    return formats.read("ConfigProto", text.encode(), "text", Report())


def _read_text(
    message: Message, name: str, text: str, parse: Callable[[str], Message], report: Report
) -> None:
    if not text.strip():
        return
    try:
        getattr(message, name).CopyFrom(parse(text))
        getattr(message, name).SetInParent()
    except Invalid as error:
        for finding in error.findings:
            report.add(finding["severity"], finding["code"], f"/{name}", finding["message"])


def field_for(kind: Kind, fields: Fields, finding: Finding) -> str:
    """The field that a finding belongs beside, or "" when it is about the whole."""
    pointer = finding["pointer"]
    section = pointer.removeprefix("/").partition("/")[0]
    if section == "cluster":
        return jobs.field_for(fields, finding)
    if fields.get("profile") and pointer.startswith(f"/{CONFIG}/rpc_options"):
        return "profile"
    control = BY_POINTER[kind].get(pointer)
    # Where an option's own control is blank, the value came from the rest of ConfigProto.
    if control and (section != CONFIG or fields.get(control.name, "").strip()):
        return control.name
    return {FILTERS: "filters", CONFIG: "rest"}.get(section, "")
