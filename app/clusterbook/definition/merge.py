"""Carries an edit over to a version that someone else saved in the meantime."""

import json
from typing import Any

from clusterbook.findings import Report
from clusterbook.wire.json_reader import fill
from clusterbook.wire.json_syntax import load
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message, new


def merge(base: Message, mine: Message, theirs: Message) -> Message:
    """Both sides' changes. Where both changed one value, mine stands."""
    tree = merge_values(_tree(base), _tree(mine), _tree(theirs))
    if "cluster" in tree:
        tree["cluster"] = {"job": [{"name": name, "tasks": tasks} for name, tasks in tree["cluster"].items()]}
    merged, report = new(mine.DESCRIPTOR.name), Report()
    fill(merged, load(json.dumps(tree), report), report)  # The reader takes fractions as `load` makes them.
    # The two sides may have set different members of one oneof.
    return mine if report.errors else merged


def merge_values(base: Any, mine: Any, theirs: Any) -> Any:
    if mine == base:
        return theirs
    if isinstance(mine, dict) and isinstance(theirs, dict):
        base = base or {}
        merged = {key: merge_values(base.get(key), mine.get(key), theirs.get(key)) for key in mine | theirs}
        return {key: value for key, value in merged.items() if value is not None}
    return mine


def _tree(message: Message) -> dict[str, Any]:
    tree = to_json(message)
    if "cluster" in tree:
        tree["cluster"] = {job["name"]: job.get("tasks", {}) for job in tree["cluster"]["job"]}
    return tree
