"""Whatever value a field has, the rules give findings and never fail themselves."""

import json
import re
from typing import get_args

from google.protobuf.descriptor import FieldDescriptor as Type
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterbook.api_types.common import Strategy
from clusterbook.wire.schema import is_repeated, map_value, new
from tests.support.cases import ROOT, server_def
from tests.support.core import findings
from tests.support.strategies import clusters, json_of

ADDRESSES = ["", "a", "http://a:1", "-:1", "a:0", "a:22", "a:40000", "a:2222", "*", "*+", "*x", "a:1,b:1"]
ADDRESSES += ["0.0.0.0:2222", "localhost:2222"]
NAMES = ["worker", "chief", "ps", "x" * 513, "CPU", "grpc+verbs", "/job:nobody", "/job:worker/task:9", "\0"]
EXTREMES = {
    Type.TYPE_BOOL: [True],
    Type.TYPE_STRING: NAMES + ADDRESSES,
    Type.TYPE_BYTES: ["AA=="],
    Type.TYPE_INT32: [-(2**31), -1, 0, 1, 2222, 2**31 - 1],
    Type.TYPE_UINT32: [2**32 - 1],
    Type.TYPE_INT64: [-(2**63), 2**63 - 1],
    Type.TYPE_UINT64: [2**64 - 1],
    Type.TYPE_FLOAT: ["NaN", -1, 3e38],
    Type.TYPE_DOUBLE: ["-Infinity", -1, 1e308],
}
NAMED_TASK = {"job_name": "worker", "port": 2222}


def each_field_at_extremes(descriptor, within=()):
    """Messages in which one field, at any depth, has one extreme value."""
    for field in descriptor.fields:
        values = list(_extremes(map_value(field) or field, (*within, descriptor)))
        if map_value(field):
            is_text = field.message_type.fields[0].type == Type.TYPE_STRING
            keys = ["CPU", "cpu"] if is_text else ["0", "-1", "7"]
            values = [{key: value} for key in keys for value in values]
        elif is_repeated(field):
            values = [[value] for value in values]
        yield from ({field.name: value} for value in values)


def _extremes(field, within):
    if field.message_type:
        return [] if field.message_type in within else each_field_at_extremes(field.message_type, within)
    return list(field.enum_type.values_by_name)[-1:] if field.enum_type else EXTREMES[field.type]


def codes(value, strategy="server"):
    found = findings(value, strategy=strategy)
    json.dumps(found, ensure_ascii=False).encode()
    return {finding["code"] for finding in found}


def test_extreme_values_reach_every_rule():
    reached = set()
    for part in each_field_at_extremes(new("ServerDef").DESCRIPTOR):
        reached |= codes(server_def(worker=["a:2222"]) | part)
        if "default_session_config" not in part:
            reached |= codes(server_def(NAMED_TASK, worker=["a:2222,b:2222"]) | part)
    for strategy in get_args(Strategy):
        for address in ADDRESSES:
            for name in NAMES:
                filters = {"cluster_device_filters": {"jobs": [{"name": name}] * 2}}
                value = server_def(NAMED_TASK | filters, worker=["a:2222", address])
                value["cluster"]["job"] += [{"name": name, "tasks": {"0": address, "2": "*"}}, {"name": "x"}]
                reached |= codes(value, strategy)
    rules = (ROOT / "docs" / "findings.md").read_text().partition("## Topology")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", rules, re.MULTILINE)) - reached == set()


@settings(max_examples=300)
@given(clusters(), json_of("ServerDef"), st.sampled_from(get_args(Strategy)), st.data())
def test_any_values_together_give_findings(sound, anything, strategy, data):
    job = data.draw(st.sampled_from(sound["cluster"]["job"]))
    index = data.draw(st.sampled_from([*job["tasks"], "-1"]))
    job["tasks"][index] = data.draw(st.sampled_from(ADDRESSES) | st.text())
    own = {"job_name": job["name"], "task_index": index, "replica": data.draw(st.integers(-3, 3))}
    for value in (sound | own, sound | own | anything):
        assert codes(value, strategy).isdisjoint({"syntax", "wrong_type", "unknown_field"})
