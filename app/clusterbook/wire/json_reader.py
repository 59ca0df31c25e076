"""Strict proto3 JSON. protobuf's own reader stops at one fault, gives no path, and lets keys collide."""

from contextlib import suppress
from functools import cache
from typing import Any

from clusterbook.findings import Report, child
from clusterbook.text import listing, quote
from clusterbook.wire.json_scalars import BadValue, read_key, read_value, wrong_type
from clusterbook.wire.limits import check_task_count
from clusterbook.wire.schema import Field, Message, is_repeated, map_value


def fill(message: Message, value: object, report: Report, pointer: str = "") -> None:
    """Sets what can be read of `value` on `message`, and reports the rest."""
    descriptor = message.DESCRIPTOR
    if not isinstance(value, dict):
        wrong_type(f"an object (a {descriptor.name})", value).report(report, pointer)
        return
    message.SetInParent()
    if descriptor.name == "ClusterDef" and isinstance(jobs := value.get("job"), list):
        sizes = (
            len(job["tasks"]) for job in jobs if isinstance(job, dict) and isinstance(job.get("tasks"), dict)
        )
        check_task_count(max(len(jobs), sum(sizes)), pointer)
    fields = spellings(descriptor)
    taken: dict[str, str] = {}
    for key, item in value.items():
        field = fields.get(key)
        if field is None:
            _report_unknown(report, pointer, key, descriptor)
            continue
        slot = field.containing_oneof.full_name if field.containing_oneof and item is not None else field.name
        where = f"{pointer}/{field.name}"
        if taken.setdefault(slot, key) != key:
            report.error(
                "duplicate_field",
                where,
                f"{quote(taken[slot])} and {quote(key)} set the same thing, and one would be lost. "
                "Remove one.",
            )
        elif item is not None:
            try:
                _fill_field(message, field, item, report, where)
            except BadValue as fault:
                fault.report(report, where)


@cache
def spellings(descriptor: Any) -> dict[str, Field]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


def _report_unknown(report: Report, pointer: str, key: str, descriptor: Any) -> None:
    names = list(descriptor.fields_by_name)
    hint = report.hint(key, names) or f" Its fields are {listing(names)}."
    report.error("unknown_field", child(pointer, key), f"{descriptor.name} has no field {quote(key)}.{hint}")


def _fill_field(message: Message, field: Field, value: object, report: Report, pointer: str) -> None:
    if map_value(field):
        _fill_map(getattr(message, field.name), field, value, report, pointer)
    elif is_repeated(field):
        _fill_list(getattr(message, field.name), field, value, report, pointer)
    elif field.message_type:
        fill(getattr(message, field.name), value, report, pointer)
    else:
        setattr(message, field.name, read_value(field, value))


def _fill_list(target: Any, field: Field, value: object, report: Report, pointer: str) -> None:
    if not isinstance(value, list):
        raise wrong_type("a list", value)
    for position, item in enumerate(value):
        if field.message_type:
            fill(target.add(), item, report, f"{pointer}/{position}")
            continue
        try:
            target.append(read_value(field, item))
        except BadValue as fault:
            fault.report(report, f"{pointer}/{position}")


def _fill_map(target: Any, field: Field, value: object, report: Report, pointer: str) -> None:
    if not isinstance(value, dict):
        raise wrong_type('an object such as {"0": ...}' if field.name == "tasks" else "an object", value)
    key_field, value_field = field.message_type.fields
    if field.containing_type.name == "JobDef" and _fill_addresses(target, value):
        return
    for key, item in value.items():
        try:
            if value_field.message_type:
                fill(target[read_key(key_field, key)], item, report, child(pointer, key))
            else:
                target[read_key(key_field, key)] = read_value(value_field, item)
        except BadValue as fault:
            fault.report(report, child(pointer, key))


def _fill_addresses(target: Any, tasks: dict[str, Any]) -> bool:
    """Fills a job's tasks in bulk, since nearly all of a large input is here. False if any is at fault."""
    with suppress(ValueError, TypeError):
        indices = list(map(int, tasks))
        if list(map(str, indices)) == list(tasks) and "".join(tasks.values()).isascii():
            for index, address in zip(indices, tasks.values(), strict=True):
                target[index] = address
            return True
    return False
