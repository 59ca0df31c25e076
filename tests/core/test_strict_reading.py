import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterbook.definition.importers import guess_form
from clusterbook.errors import Invalid, TooLarge
from tests.core.test_embedded import TEXTS
from tests.core.test_host_lists import TABLE
from tests.core.test_manifests import RESNET, SHAPES
from tests.support.cases import hosts, load, server_def
from tests.support.core import convert, draft, faults, findings


def refused(message, data, source="json"):
    with pytest.raises(Invalid) as error:
        convert(message, data, source)
    return error.value.findings


@pytest.mark.parametrize(
    ("message", "text", "code", "pointer"),
    [
        ("ServerDef", '{"job_name": "a", "jobName": "b"}', "duplicate_field", "/job_name"),
        ("ServerDef", '{"port": 1, "port": 2}', "duplicate_key", "/port"),
        ("ServerDef", '{"cluster": []}', "wrong_type", "/cluster"),
        ("ServerDef", '{"cluster": ""}', "wrong_type", "/cluster"),
        ("ServerDef", '{"taskIndex": 1.5}', "wrong_type", "/task_index"),
        ("ServerDef", '{"port": true}', "wrong_type", "/port"),
        ("ServerDef", '{"port": 2147483648}', "out_of_range", "/port"),
        ("ServerDef", '{"port": 1e999999}', "out_of_range", "/port"),
        ("ServerDef", '{"protocol": "\\ud800"}', "encoding", "/protocol"),
        ("ClusterDef", '{"job": [null]}', "wrong_type", "/job/0"),
        ("ClusterDef", '{"job": [{"tasks": {"0": null}}]}', "wrong_type", "/job/0/tasks/0"),
        (
            "ClusterDef",
            '{"job": [{"tasks": {"4294967296": "a"}}]}',
            "out_of_range",
            "/job/0/tasks/4294967296",
        ),
        *[
            (
                "ClusterDef",
                json.dumps({"job": [{"tasks": {"1": "a", key: "b"}}]}),
                "bad_key",
                f"/job/0/tasks/{key}",
            )
            for key in ("01", "+1", "1.0", "1_0", " 1", "-0", "\u0661")
        ],
        *[
            (
                "ConfigProto",
                json.dumps({"experimental": {"mlirBridgeRollout": value}}),
                "bad_enum",
                "/experimental/mlir_bridge_rollout",
            )
            for value in (77, True, "SOMETIMES", "\ud800")
        ],
        ("RPCOptions", '{"cache_rpc_response": "true"}', "wrong_type", "/cache_rpc_response"),
        ("RecvBufRespExtra", '{"tensor_content": ["a b"]}', "bad_base64", "/tensor_content/0"),
    ],
)
def test_what_json_format_lets_through_is_refused(message, text, code, pointer):
    assert [(found["code"], found["pointer"]) for found in refused(message, text)] == [(code, pointer)]


def test_schema_faults_and_broken_rules_come_at_once():
    value = server_def({"protocl": "grpc", "port": "x"}, worker=["a:2222", "a:2222"])
    assert faults(value) == [
        ("unknown_field", "/protocl"),
        ("wrong_type", "/port"),
        ("address_duplicate", "/cluster/job/0/tasks/1"),
    ]
    assert 'Did you mean "protocol"?' in findings(value)[0]["message"]


def test_large_integers_keep_every_digit():
    text = '{"operation_timeout_in_ms": 9007199254740993.0}'
    assert b'"9007199254740993"' in convert("ConfigProto", text, target="json")


@pytest.mark.parametrize(
    ("form", "text", "place"),
    [
        ("json", '{\n  "cluster": {}\n  "port": 1}', "line 3, column 3"),
        ("json", '{"cluster": {"job": []},\n}', "line "),
        ("tf_config", "{'cluster':\n  {'worker' ['a:1']}}", "line 2, column 13"),
        ("text", 'protocol: "grpc"\n  protocl: "x"', "line 2, column 3"),
        ("tfjob", "kind: TFJob\nspec: a: b", "line 2, column 8"),
        ("hostlist", "a\nb gpu[01-", "line 2, column 3"),
    ],
)
def test_a_syntax_error_gives_its_place(form, text, place):
    [finding] = findings(text, form)
    assert finding["code"] == "syntax"
    assert place in finding["message"]


def test_unknown_binary_fields_are_refused_by_number():
    options = b"\x08\x01\xf8\x06\x01"
    [finding] = refused("ConfigProto", b"\x6a\x05" + options, "protobuf")
    assert finding["pointer"] == "/rpc_options"
    assert "111" in finding["message"]


@pytest.mark.parametrize(
    ("data", "code", "pointer"),
    [
        ("30d70830ae11", "duplicate_field", "/port"),
        ("2202100122021002", "duplicate_field", "/default_session_config/intra_op_parallelism_threads"),
        ("30ae91808010", "out_of_range", "/port"),
    ],
)
def test_binary_values_are_not_overwritten_or_cut(data, code, pointer):
    [finding] = refused("ServerDef", bytes.fromhex(data), "protobuf")
    assert (finding["code"], finding["pointer"]) == (code, pointer)


def test_an_unknown_field_inside_a_map_entry_is_refused():
    [finding] = refused("ClusterDef", bytes.fromhex("0a09120708001201611801"), "protobuf")
    assert (finding["code"], finding["pointer"]) == ("unknown_field", "/job/0/tasks")


@pytest.mark.parametrize(
    ("form", "data"),
    [
        ("text", 'job { tasks { value: "a" } tasks { key: 0 value: "b" } }'),
        ("protobuf", bytes.fromhex("0a0e1205080012016112050800120162")),
    ],
)
def test_a_repeated_task_index_is_refused(form, data):
    assert [found["code"] for found in refused("ClusterDef", data, form)] == ["duplicate_key"]


@pytest.mark.parametrize("data", [b"", b"\x05\x08\x01", b"\x02\x08\x01\x02\x08\x01"])
def test_a_wrong_length_prefix_is_refused(data):
    assert refused("RPCOptions", data, "delimited")[0]["code"] == "bad_protobuf"


def nested_config(levels):
    value = {"i": 1}
    for _ in range(levels):
        value = {"func": {"attr": {"a": value}}}
    return {"graph_options": {"rewrite_options": {"custom_optimizers": [{"parameter_map": {"a": value}}]}}}


def test_the_depth_limit_is_the_same_in_every_form():
    from google.protobuf import json_format, text_format

    from clusterbook.wire.schema import new

    deepest, too_deep = (
        json_format.ParseDict(nested_config(levels), new("ConfigProto")) for levels in (8, 9)
    )
    for form, write in {
        "json": json_format.MessageToJson,
        "text": text_format.MessageToString,
        "protobuf": lambda message: message.SerializeToString(),
    }.items():
        assert convert("ConfigProto", write(deepest), form) == convert("ConfigProto", nested_config(8))
        assert refused("ConfigProto", write(too_deep), form)[0]["code"] == "too_deep"


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("form", "make", "code"),
    [
        ("json", lambda: "[" * 100_000, "too_deep"),
        ("json", lambda: "[" + "0," * 1_000_001 + "0]", "too_many_values"),
        ("json", lambda: server_def(a=hosts(50_000), b=hosts(50_001, "b")), "too_many_tasks"),
        ("cluster_spec", lambda: {"worker": hosts(100_001)}, "too_many_tasks"),
        ("text", lambda: "cluster { job { " + 'tasks { value: "a" } ' * 100_001 + "} }", "too_many_tasks"),
        ("hostlist", lambda: "n[0-999999999]-[0-999999999]", "too_many_tasks"),
        ("hostlist", lambda: "n[1-60000]\nm[1-60000]", "too_many_tasks"),
        ("tfjob", lambda: BOMB, "too_many_values"),
        ("tfjob", lambda: "a: &a [*a]", "syntax"),
        ("tfjob", lambda: "[" * 100, "too_deep"),
    ],
)
def test_input_past_a_limit_is_refused_by_name(form, make, code):
    assert [found for found, _ in faults(make(), form)] == [code]


def test_a_body_past_the_size_limit_is_refused():
    with pytest.raises(TooLarge, match="16 MiB"):
        draft(b" " * (16 * 1024 * 1024 + 1))


def samples():
    found = [(case["from"], case["input"].encode()) for case in load("inputs")]
    found += [("json", text.encode()) for text in TEXTS.values()]
    found += [("manifest", text.encode()) for text in (RESNET, SHAPES)] + [("hostlist", TABLE.encode())]
    for case in load("canonical"):
        if case["message"] == "ServerDef":
            found += [
                (form, convert("ServerDef", case["json"], target=form))
                for form in ("json", "text", "protobuf", "delimited")
            ]
    return found


SPLINTERS = [
    b"",
    b"{",
    b"}",
    b"[",
    b"]",
    b'"',
    b"'",
    b":",
    b",",
    b"-",
    b"\\",
    b"\n",
    b"\0",
    b"\xff",
    b"null",
    b"*a",
    b"&a ",
    b"!!int ",
    b"!!set ",
    b"? ",
    b"1e999",
    b"9" * 30,
    b"\\ud800",
    b"<<: ",
    "\u00b2".encode(),
]


@settings(max_examples=2500)
@given(
    st.sampled_from(samples()),
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(SPLINTERS) | st.binary(max_size=3)),
        max_size=4,
    ),
)
def test_mutated_input_gives_a_result_or_findings(sample, edits):
    form, data = sample
    for place, length, splinter in edits:
        start = int(place * len(data))
        data = data[:start] + splinter + data[start + length :]
    for tried in {form, guess_form("ServerDef", data)}:
        try:
            assert draft(data, tried).body
        except Invalid as error:
            assert error.findings[0]["severity"] == "error"
            json.dumps(error.findings, ensure_ascii=False).encode()
