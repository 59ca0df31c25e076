import json

import pytest
import yaml

from clusterbook.definition.importers import guess_form
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.topology import topology
from tests.support.cases import each_case, load, server_def
from tests.support.core import convert, draft, faults, findings

TFJOB = next(case["input"] for case in load("inputs") if case["id"] == "tfjob-defaults-and-role-case")


@each_case("inputs")
def test_inputs(case):
    found = findings(case["input"], case["from"], case["strategy"])
    severities = {finding["severity"] for finding in found}
    assert ("error" in severities) == (case["expect"] == "error"), found
    assert case["expect"] != "warn" or "warning" in severities
    assert not case["mentions"] or any(case["mentions"] in finding["message"] for finding in found)
    if case["jobs"]:
        jobs = topology(draft(case["input"], case["from"], case["strategy"]).message)
        assert json.loads(json.dumps(jobs)) == case["jobs"]


@pytest.mark.parametrize(
    "case", [case for case in load("inputs") if case["jobs"]], ids=lambda case: case["id"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_is_recognised_and_read_the_same(case, encoding):
    saved = ("\r\n" + case["input"].lstrip("\ufeff").replace("\r", "").replace("\n", "\r\n")).encode(encoding)
    assert draft(saved, guess_form("ServerDef", saved)).body == draft(case["input"], case["from"]).body


@pytest.mark.parametrize(
    "text",
    [
        '{"worker": ["a:2221", "b:2221"]}',
        '{" worker ": {"1": "b:2221", " 0": " a:2221"}}',
        "{u'cluster': {u'worker': (u'a:2221', u'b:2221',)}, 'task': None, 'note': 'it\\'s \"x\"'}",
        json.dumps('{"cluster": {"worker": ["a:2221", "b:2221"]}}'),
        "ClusterSpec({'worker': {0: 'a:2221', 1: 'b:2221'}})",
        """export TF_CONFIG='{"cluster": {"worker": ["a:2221", "b:2221"]}}'\n""",
    ],
)
def test_json_shapes_are_told_apart(text):
    assert draft(text).body == draft(server_def(worker=["a:2221", "b:2221"])).body


@pytest.mark.parametrize("name", ["cluster", "job", "task", "port"])
def test_a_job_may_be_named_like_a_field(name):
    for value in ({name: ["a:2221"]}, {"cluster": {name: ["a:2221"]}}):
        assert topology(draft(value).message) == {name: {0: "a:2221"}}


@pytest.mark.parametrize(
    ("form", "text", "code"),
    [
        ("json", '{"cluster": {"jobs": [{"name": "a"}]}}', "unknown_field"),
        ("json", '{"clustr": {"job": []}}', "unknown_field"),
        ("json", '{"worker": "a:2221,b:2221"}', "wrong_type"),
        ("json", '{"worker": ["a:2221"], "worker": ["b:2221"]}', "duplicate_key"),
        ("json", '{"worker": {"1": "a:2221", "01": "b:2221"}}', "duplicate_key"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "port": 5}', "mixed_shapes"),
        (
            "tf_config",
            '{"cluster": {"worker": ["a:2221"]}, "task": {"type": "worker", "index": true}}',
            "wrong_type",
        ),
        ("tf_config", '{"cluster": {"worker": ["a:2221"]}, "rpc_layer": "grpc+verbs"}', "not_saved"),
        ("tf_config", '{"task": {}}', "no_tasks"),
        ("hostlist", "gpu[9-1]", "syntax"),
        ("hostlist", "gpu[a-c]", "syntax"),
        ("hostlist", "ps gpu[1-2]", "syntax"),
        ("hostlist", "NODELIST\ngpu[1-2]", "syntax"),
        ("hostlist", "10.0.0.1  node1", "syntax"),
        ("hostlist", "node1 slots=4", "syntax"),
        ("hostlist", "node1 10.0.0.1", "syntax"),
        ("hostlist", "gpu01 idle\ngpu02 mixed", "hostlist_doubtful"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "ps": ["b:2221"]}', "mixed_shapes"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "learner": ["b:2221"]}', "not_saved"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "rpcOptions": {"compression_level": 1}}', "not_saved"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "task": {"type": "worker", "idx": 9}}', "not_saved"),
        ("json", json.dumps({"w" * 513: ["a:2221"]}), "job_name_long"),
        ("hostlist", "# nothing", "no_tasks"),
        ("tfjob", TFJOB.replace("replicas:", "replica:"), "tfjob"),
        ("tfjob", TFJOB.replace("replicas: 2", "replicas: -2"), "tfjob"),
        ("tfjob", TFJOB.replace("replicas: 2", "replicas: 2000000000"), "too_many_tasks"),
        ("tfjob", TFJOB.replace("Ps:", "Master:"), "tfjob"),
        ("tfjob", TFJOB.replace("Ps:", "Chief:"), "syntax"),
        ("tfjob", TFJOB.replace("ranker", "r" * 56), "tfjob"),
        ("tfjob", TFJOB.replace("  namespace: lab\n", ""), "tfjob_namespace"),
        ("tfjob", f"{TFJOB}---\n{TFJOB}", "tfjob"),
    ],
)
def test_a_doubtful_input_is_never_read_silently(form, text, code):
    assert [found for found, _ in faults(text, form)] == [code]


def test_a_tfjob_may_share_its_file_and_use_anchors():
    text = """
kind: ConfigMap
---
kind: TFJob
metadata: {name: no, namespace: "123"}
spec:
  tfReplicaSpecs:
    Chief: &role {replicas: 1, template: {spec: {containers: [{name: tensorflow}]}}}
    Worker: {<<: *role, replicas: 2}
"""
    assert topology(draft(text, "tfjob").message)["worker"][1] == "no-worker-1.123.svc:2222"


def test_a_tfjob_in_json_is_recognised():
    assert draft(json.dumps(yaml.safe_load(TFJOB), indent=2)).body == draft(TFJOB, "tfjob").body


def test_a_comment_ends_at_any_line_end():
    assert convert("RPCOptions", "# wan\rcompression_level: 3", "text") == b"\x18\x03"


def test_host_lists_take_comments_ipv6_and_port_ranges():
    jobs = topology(
        draft("# rack 1\n[2001:db8::1]  # spare\nn[9-10, 12]:2221 m:[2221-2222]", "hostlist").message
    )
    assert list(jobs["worker"].values()) == [
        "[2001:db8::1]:2222",
        "n9:2221",
        "n10:2221",
        "n12:2221",
        "m:2221",
        "m:2222",
    ]


def test_a_topology_keeps_the_saved_options():
    options = {
        "default_session_config": {"allow_soft_placement": True},
        "protocol": "grpc+verbs",
        "port": 2227,
    }
    previous = draft(server_def(options, ps=["a:2221"])).message
    tf_config = {"cluster": {"worker": ["b:2227"]}, "task": {"type": "worker", "index": 0}}
    assert to_json(draft(tf_config, previous=previous).message) == server_def(options, worker=["b:2227"])
    assert "port" not in to_json(draft(server_def(worker=["b:2227"]), previous=previous).message)


def test_tf_config_out_keeps_sparse_indices():
    value = server_def({"job_name": "worker", "task_index": 5}, ps=["a:2221"], worker={5: "b:2221"})
    assert json.loads(convert("ServerDef", value, target="tf_config")) == {
        "cluster": {"ps": ["a:2221"], "worker": {"5": "b:2221"}},
        "task": {"type": "worker", "index": 5},
    }
