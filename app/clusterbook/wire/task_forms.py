"""Writes a ServerDef a few top-level fields at a time, so that tasks can share the large ones in any form.

The whole is `opening(cluster)`, then a `fragment` for each later run of fields, then `closing`.
The delimited form also needs its length in front.
"""

import json

from clusterbook.api_types.forms import TaskForm
from clusterbook.wire import formats
from clusterbook.wire.schema import parse
from clusterbook.wire.topology import tf_config

_CLOSINGS: dict[TaskForm, bytes] = {"json": b"\n}\n", "tf_config": b"}"}


def opening(form: TaskForm, cluster: bytes) -> bytes:
    return _unclosed(form, cluster) if form in _CLOSINGS else fragment(form, cluster)


def fragment(form: TaskForm, fields: bytes) -> bytes:
    """`fields` are canonical bytes."""
    if form in ("protobuf", "delimited") or not fields:
        return fields
    if form == "text":
        return formats.rewrite("ServerDef", fields, form)
    if form == "json":
        return b"," + _unclosed(form, fields).removeprefix(b"{")
    config = tf_config(parse("ServerDef", fields))
    del config["cluster"]
    return b"," + json.dumps(config, separators=(",", ":"))[1:-1].encode() if config else b""


def closing(form: TaskForm) -> bytes:
    return _CLOSINGS.get(form, b"")


def _unclosed(form: TaskForm, fields: bytes) -> bytes:
    """A JSON object without its last brace."""
    return formats.rewrite("ServerDef", fields, form).rstrip().removesuffix(b"}").rstrip()
