"""Differences between versions, in the user's terms: by job and index, never by position in a list."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

from clusterbook.api_types.records import Change
from clusterbook.text import plural, printable
from clusterbook.wire.addresses import is_open, takes_rest
from clusterbook.wire.json_writer import field_to_json, to_json
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import Topology, topology

# Every value of a version by its path: "worker/3", "protocol", "default_session_config.rpc_options...".
Values: TypeAlias = dict[str, Any]

Settings: TypeAlias = dict[str, str | None]
_SPELT_OUT = 3


def flatten(message: Message, **settings: str | None) -> Values:
    """`settings` are what a version holds beside its message, such as its strategy."""
    return _task_values(_jobs(message)) | _other_values(message, settings)


def diff_messages(old: Message, old_settings: Settings, new: Message, new_settings: Settings) -> list[Change]:
    """The `diff` of the two when flattened. It is quicker, as it spells out only the tasks that differ."""
    old_jobs, new_jobs = _jobs(old), _jobs(new)
    return diff(
        _task_values(old_jobs, unless_in=new_jobs) | _other_values(old, old_settings),
        _task_values(new_jobs, unless_in=old_jobs) | _other_values(new, new_settings),
    )


def _jobs(message: Message) -> Topology:
    return topology(message) if message.DESCRIPTOR.name == "ServerDef" else {}


def _task_values(jobs: Topology, unless_in: Topology | None = None) -> Values:
    values: Values = {}
    for job, tasks in jobs.items():
        others = (unless_in or {}).get(job, {})
        values |= {f"{job}/{index}": at for index, at in tasks.items() if others.get(index) != at}
        if not tasks:
            values[f"{job}/"] = []
    return values


def _other_values(message: Message, settings: Settings) -> Values:
    values: Values = {}
    for field, content in message.ListFields():
        if field.name == "cluster_device_filters":
            _flatten_filters(values, field.name, content)
        elif field.name != "cluster":
            _flatten(values, field.name, field_to_json(field, content))
    return values | {name: value for name, value in settings.items() if value is not None}


def _flatten(values: Values, path: str, value: Any) -> None:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            _flatten(values, f"{path}.{key}", item)
    else:
        values[path] = value


def _flatten_filters(values: Values, path: str, filters: Message) -> None:
    if not filters.jobs:
        values[path] = {}
    for job in filters.jobs:
        tasks = to_json(job).get("tasks", {"": {}})
        for index, task in tasks.items():
            values.setdefault(f"{path}.{job.name}/{index}", []).extend(task.get("device_filters", []))


def diff(before: Values, after: Values) -> list[Change]:
    changes: list[Change] = [
        {"path": path, "before": before.get(path), "after": value}
        for path, value in after.items()
        if before.get(path) != value
    ]
    return changes + [
        Change(path=path, before=value, after=None) for path, value in before.items() if path not in after
    ]


def task_of(path: str) -> tuple[str, int] | None:
    job, _, index = path.partition("/")
    return (job, int(index)) if index.isdigit() and "." not in job else None


def show(value: Any) -> str:
    if value is None:
        return "(none)"
    return printable(value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False))


def describe(change: Change) -> str:
    return f"{printable(change['path'])}: {show(change['before'])} -> {show(change['after'])}"


def summarise(changes: Iterable[Change], most: int = 20) -> list[str]:
    """A few lines, such as "worker/3: a:2222 -> b:2222" and "ps: 2 tasks added"."""
    lines: list[str] = []
    groups: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        if task := task_of(change["path"]):
            verb = (
                "added" if change["before"] is None else "removed" if change["after"] is None else "changed"
            )
            groups[task[0], verb].append(change)
        elif len(lines) <= most:
            lines.append(describe(change)[:300])
    task_lines: list[str] = []
    for (job, verb), group in groups.items():
        if verb == "changed" and len(group) <= _SPELT_OUT:
            task_lines += [describe(change)[:300] for change in group]
        else:
            task_lines.append(f"{job[:64]}: {_how_many(group)} {verb}")
    lines = task_lines + lines
    return [*lines[:most], "and more"] if len(lines) > most else lines


def _how_many(changes: list[Change]) -> str:
    last = changes[-1]
    if takes_rest(last["after"] or last["before"] or ""):
        return f"{len(changes):,} or more tasks"
    return plural(len(changes), "task")


def renumbered(changes: list[Change]) -> list[tuple[str, str, str]]:
    """Each fixed address that stays under another job or index, with its old and its new task."""
    tasks = [change for change in changes if task_of(change["path"])]
    was = {
        change["before"]: change["path"]
        for change in tasks
        if change["before"] and not is_open(change["before"])
    }
    return [
        (change["after"], was[change["after"]], change["path"]) for change in tasks if change["after"] in was
    ]
