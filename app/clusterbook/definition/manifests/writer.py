"""Writes a version as a manifest that reads back as the same bytes."""

from collections.abc import Iterable
from typing import Any

import yaml

from clusterbook.definition.host_ranges import fold
from clusterbook.text import runs
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Tasks, topology

_NEVER_WRAP = 2**30


def write_manifest(
    message: Message,
    name: str,
    *,
    strategy: str | None = None,
    profile: str | None = None,
    labels: Iterable[str] = (),
) -> bytes:
    """For a ServerDef or an RPCOptions that has passed the rules."""
    document: dict[str, Any]
    if message.DESCRIPTOR.name == "RPCOptions":
        document = {"kind": "Profile", "name": name, "options": to_json(message)}
    else:
        document = {
            "kind": "Cluster",
            "name": name,
            "strategy": strategy or "server",
            "profile": profile,
            "jobs": {job: _job(tasks) for job, tasks in topology(message).items()},
            "options": _options(message, has_profile=bool(profile)),
        }
    document["labels"] = list(labels)
    filled = {key: value for key, value in document.items() if value}
    return yaml.dump(filled, Dumper=yaml.CSafeDumper, sort_keys=False, width=_NEVER_WRAP).encode()


def _job(tasks: Tasks) -> Any:
    if not tasks:
        return []
    by_first_index = {}
    for low, high in runs(list(tasks)):
        entries = fold([tasks[index] for index in range(low, high + 1)])
        by_first_index[low] = entries[0] if len(entries) == 1 else entries
    return by_first_index[0] if list(by_first_index) == [0] else by_first_index


def _options(server_def: Message, has_profile: bool) -> dict[str, Any]:
    """All but the jobs, and what a save fills in by itself."""
    rest = new("ServerDef")
    rest.CopyFrom(server_def)
    rest.ClearField("cluster")
    if rest.protocol == "grpc":
        rest.ClearField("protocol")
    if has_profile:
        rest.default_session_config.ClearField("rpc_options")
        if not rest.default_session_config.ListFields():
            rest.ClearField("default_session_config")
    return to_json(rest)
