import pytest

from clusterbook.wire.json_writer import to_json
from tests.support.cases import each_case, server_def
from tests.support.core import draft, faults, findings


@each_case("verdicts")
def test_verdicts(case):
    found = findings(case["server_def"])
    errors = [finding["pointer"] for finding in found if finding["severity"] == "error"]
    assert bool(errors) == (case["expect"] == "error"), found
    if case["expect"] != "accept":
        assert case["pointer"] in (errors or [finding["pointer"] for finding in found])


@pytest.mark.parametrize("strategy", ["server", "parameter_server"])
@pytest.mark.parametrize(
    "host", ["n{}.example:2222", "localhost:222{}", "10.0.0.{}:2222", "[2001:db8::{}]:2222"]
)
def test_an_ordinary_cluster_gets_no_finding(host, strategy):
    value = server_def(chief=[host.format(1)], worker=[host.format(2), host.format(3)], ps=[host.format(4)])
    assert findings(value, strategy=strategy) == []


@pytest.mark.parametrize(
    "address",
    [
        "10.0.0.256:1",
        "10.0.1:1",
        "010.0.0.1:1",
        "a..b:1",
        "-a:1",
        "a:1:2",
        "a:1,",
        "[zz]:1",
        "[::1:1",
        "h\u00f6st:1",
        "a\u200b:1",
        "a:\u0661",
        "gpu[1-4]:1",
        "${HOST}:1",
        "a" * 64 + ":1",
        "a." * 130 + "b:1",
        "\u212a:1",
        "a\0:1",
        "1.2.3.4.:1",
    ],
)
def test_an_address_that_cannot_be_dialled_is_an_error(address):
    [finding] = findings(server_def(worker=["ok.example:1", address]))
    assert (finding["severity"], finding["pointer"]) == ("error", "/cluster/job/0/tasks/1")


@pytest.mark.parametrize(
    "pair",
    [
        ("a:2222", "a:02222"),
        ("a.example:1", "A.example.:1"),
        ("[2001:db8::1]:1", "[2001:DB8:0::1]:1"),
        ("192.0.2.1:1", "[::ffff:192.0.2.1]:1"),
        ("localhost:1", "[::1]:1"),
        ("0.0.0.0:1", "127.0.0.1:1"),
        ("a:1,b:1", "b:1"),
    ],
)
def test_two_spellings_of_one_address_are_duplicates(pair):
    assert faults(server_def(worker=list(pair)))[0] == ("address_duplicate", "/cluster/job/0/tasks/1")


@pytest.mark.parametrize(
    ("jobs", "strategy", "code"),
    [
        ({"worker": {0: "a:1", 2: "b:1"}}, "multi_worker", "strategy_sparse"),
        ({"worker": ["a:1,b:1"]}, "multi_worker", "strategy_replicas"),
        ({"worker": ["a:1"], "ps": ["b:1"]}, "multi_worker", "strategy_unused"),
        ({"evaluator": ["a:1"]}, "multi_worker", "strategy_missing"),
        ({"ps": ["a:1"]}, "parameter_server", "strategy_missing"),
        ({"worker": ["a:1"], "evaluator": ["b:1", "c:1"]}, "multi_worker", "strategy_single"),
    ],
)
def test_strategies_allow_less_than_a_plain_server(jobs, strategy, code):
    assert faults(server_def(**jobs)) == []
    assert [found for found, _ in faults(server_def(**jobs), strategy=strategy)] == [code]


@pytest.mark.parametrize(
    ("address", "config", "code"),
    [
        ("0.0.0.0:1", {}, "address_wildcard"),
        ("a:40000", {}, "port_ephemeral"),
        ("a:1", {"use_per_session_threads": True}, "thread_pool"),
        ("a:1", {"intra_op_parallelism_threads": 100_000}, "threads_many"),
        ("a:1", {"device_count": {"GPUS": 1}}, "device_type"),
        ("a:1", {"gpu_options": {"visible_device_list": "0-3"}}, "visible_devices"),
        ("a:1", {"device_filters": ["/job:worker/task:1"]}, "filter_matches_nothing"),
        ("a:1", {"experimental": {"collective_group_leader": "/job:chief"}}, "leader_unknown"),
    ],
)
def test_what_is_probably_not_meant_is_a_warning(address, config, code):
    [finding] = findings(server_def({"default_session_config": config}, worker=[address]))
    assert (finding["severity"], finding["code"]) == ("warning", code)


def test_a_repeated_fault_is_summed_up():
    found = findings(server_def(worker=[f"node{index}" for index in range(10_000)]))
    assert len(found) == 11
    assert "10,000 in all" in found[-1]["message"]


@pytest.mark.parametrize("value", ["NaN", "-Infinity"])
def test_numbers_must_be_finite_anywhere(value):
    config = {"gpu_options": {"experimental": {"virtual_devices": [{"memory_limit_mb": [1, value]}]}}}
    assert faults(server_def({"default_session_config": config}, worker=["a:1"])) == [
        ("not_finite", "/default_session_config/gpu_options/experimental/virtual_devices/0/memory_limit_mb/1")
    ]


def test_profiles_have_the_transport_rules():
    assert faults({"compressionAlgorithm": "zstd", "compression_level": 9}, message="RPCOptions") == [
        ("compression_algorithm", "/compression_algorithm"),
        ("compression_level", "/compression_level"),
    ]


def test_what_is_stored_is_tidy_and_names_no_task():
    own = {"job_name": "worker", "task_index": 1, "port": 2, "protocol": " GRPC"}
    stored = to_json(draft(server_def(own, worker=["\tz:1 ", "y:2"], chief=["a:1 , b:1"])).message)
    assert stored == server_def({"protocol": "grpc"}, chief=["a:1,b:1"], worker=["z:1", "y:2"])


def test_findings_point_into_the_input_and_stored_ones_into_the_sorted_jobs():
    made = draft(server_def(worker=["localhost:1"], chief=["a:1"]))
    assert made.findings[0]["pointer"] == "/cluster/job/0/tasks/0"
    assert made.stored_findings[0]["pointer"] == "/cluster/job/1/tasks/0"
