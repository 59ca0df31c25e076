import json

import pytest

from clusterbook.definition.importers import assuming, guess_form
from clusterbook.errors import Invalid
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.topology import topology
from tests.support.cases import each_case, load, server_def
from tests.support.core import convert, draft, faults, findings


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
        ("tf_config", '{"task": {}}', "no_tasks"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "ps": ["b:2221"]}', "mixed_shapes"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "learner": ["b:2221"]}', "mixed_shapes"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "rpcOptions": {"compression_level": 1}}', "not_saved"),
        ("json", '{"cluster": {"worker": ["a:2221"]}, "task": {"type": "worker", "idx": 9}}', "not_saved"),
        ("json", json.dumps({"w" * 513: ["a:2221"]}), "job_name_long"),
        ("hostlist", "# nothing", "no_tasks"),
    ],
)
def test_a_doubtful_input_is_never_read_silently(form, text, code):
    assert [found for found, _ in faults(text, form)] == [code]


def test_a_comment_ends_at_any_line_end():
    assert convert("RPCOptions", "# wan\rcompression_level: 3", "text") == b"\x18\x03"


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


def test_rpc_layer_is_the_protocol():
    tf_config = {"cluster": {"worker": ["a:2222"]}, "rpc_layer": "grpc+verbs"}
    assert draft(tf_config).message.protocol == "grpc+verbs"
    assert faults(tf_config | {"rpc_layer": "http"}) == [("protocol_unknown", "/protocol")]


@pytest.mark.parametrize("wrap", [lambda jobs: jobs, lambda jobs: {"cluster": jobs}])
def test_a_null_job_is_no_job(wrap):
    made = draft(wrap({"ps": None, "worker": ["a:2222"]}), strategy="multi_worker")
    assert (topology(made.message), made.findings) == ({"worker": {0: "a:2222"}}, [])


def test_a_stray_key_is_named_however_many_came_before():
    tf_config = {f"x{n}": n for n in range(500)} | {"cluster": {"worker": ["a:2222"]}, "rpc_layr": "grpc"}
    assert faults(tf_config) == [("not_saved", "/rpc_layr")]


def test_a_comma_in_a_cluster_spec_is_more_often_a_missed_split():
    assert faults({"worker": ["a:2222,b:2222"]}) == [("replicas_doubtful", "/cluster/job/0/tasks/0")]
    assert faults(server_def(worker=["a:2222,b:2222"])) == []


@pytest.mark.parametrize(
    ("data", "filename", "form", "mentions"),
    [
        (b"gpu{1..4}\n", "", "hostlist", "gpu[01-16]"),
        (b"{{ groups.gpu }}\n", "", "hostlist", "placeholder"),
        (b"def main():\n    return {1: 2}\n", "", "hostlist", '"hostlist" was assumed'),
        ("gpu1\nb\u00fcro\n".encode("cp1252"), "", "hostlist", "code page"),
        ('{"worker": ["b\u00fcro:2222"]}'.encode("cp1252"), "", "json", "code page"),
        (b"services:\n  web: {image: nginx}\n", "compose.yaml", "manifest", "neither a manifest nor a TFJob"),
        (b"worker:\n- a:2222\n", "", "manifest", "neither a manifest nor a TFJob"),
        (b"apiVersion: kubeflow.org/v1\nkind: PyTorchJob\n", "job.yaml", "tfjob", "PyTorchJob"),
        (b'clustr { job { name: "a" } }', "", "text", 'Did you mean "cluster"'),
        (b"cluster {}\nport: ${PORT}", "", "text", "placeholder"),
        (b"PK\x03\x04\x14\0", "hosts.xlsx", "hostlist", "as CSV"),
        (b'job { name: "a" }', "", "text", "inside cluster"),
        (b"\x89PNG\r\n\x1a\n\0\0", "", "protobuf", '"protobuf" was assumed'),
    ],
)
def test_a_guessed_format_does_not_hide_the_cause(data, filename, form, mentions):
    assert guess_form("ServerDef", data, filename) == form
    with pytest.raises(Invalid) as refused, assuming(form):
        draft(data, form)
    assert mentions in refused.value.findings[0]["message"]


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("worker:\n- a:2222\n", "looks like YAML"),
        ("apiVersion: kubeflow.org/v1\nkind: TFJob\n", "format is tfjob"),
        ('cluster { job { name: "a" } }', "format is text"),
        ('{"cluster": {"worker": ["a:2222"], "task": {"type": "worker"}}}', '"task" beside it'),
    ],
)
def test_what_is_sent_as_json_is_refused_by_its_cause(text, mentions):
    [finding] = findings(text)
    assert mentions in finding["message"]


def test_a_platforms_arguments_are_no_job():
    assert faults({"cluster": {"worker": ["a:2222"]}, "args": ["--master=b:1"]}) == []


def test_a_raw_download_is_read_back():
    assert guess_form("RecvBufRespExtra", b"\x01\x02", "RecvBufRespExtra.raw") == "raw"
