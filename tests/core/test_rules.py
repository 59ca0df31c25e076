import pytest

from clusterbook.wire.json_writer import to_json
from clusterbook.wire.limits import MAX_TASKS
from tests.support.cases import each_case, hosts, server_def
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
        "10.0.0.256:2221",
        "10.0.1:2221",
        "010.0.0.1:2221",
        "a..b:2221",
        "-a:2221",
        "a:1:2222",
        "a:2221,",
        "[zz]:2221",
        "[::1:2221",
        "h\u00f6st:2221",
        "a\u200b:2221",
        "a:\u0661",
        "gpu[1-4]:2221",
        "${HOST}:1",
        "a" * 64 + ":1",
        "a." * 130 + "b:2221",
        "\u212a:2221",
        "a\0:2221",
        "1.2.3.4.:2221",
    ],
)
def test_an_address_that_cannot_be_dialled_is_an_error(address):
    [finding] = findings(server_def(worker=["ok.example:2221", address]))
    assert (finding["severity"], finding["pointer"]) == ("error", "/cluster/job/0/tasks/1")


@pytest.mark.parametrize(
    "pair",
    [
        ("a:2222", "a:02222"),
        ("a.example:2221", "A.example.:2221"),
        ("[2001:db8::1]:2221", "[2001:DB8:0::1]:2221"),
        ("192.0.2.1:2221", "[::ffff:192.0.2.1]:2221"),
        ("localhost:2221", "[::1]:2221"),
        ("0.0.0.0:2221", "127.0.0.1:2221"),
        ("a:2221,b:2221", "b:2221"),
    ],
)
def test_two_spellings_of_one_address_are_duplicates(pair):
    assert faults(server_def(worker=list(pair)))[0] == ("address_duplicate", "/cluster/job/0/tasks/1")


@pytest.mark.parametrize(
    ("jobs", "strategy", "code"),
    [
        ({"worker": {0: "a:2221", 2: "b:2221"}}, "multi_worker", "strategy_sparse"),
        ({"worker": ["a:2221,b:2221"]}, "multi_worker", "strategy_replicas"),
        ({"worker": ["a:2221"], "ps": ["b:2221"]}, "multi_worker", "strategy_unused"),
        ({"evaluator": ["a:2221"]}, "multi_worker", "strategy_missing"),
        ({"ps": ["a:2221"]}, "parameter_server", "strategy_missing"),
        ({"worker": ["a:2221"], "evaluator": ["b:2221", "c:2221"]}, "multi_worker", "strategy_single"),
    ],
)
def test_strategies_allow_less_than_a_plain_server(jobs, strategy, code):
    assert faults(server_def(**jobs)) == []
    assert [found for found, _ in faults(server_def(**jobs), strategy=strategy)] == [code]


@pytest.mark.parametrize(
    ("address", "config", "code"),
    [
        ("0.0.0.0:2221", {}, "address_wildcard"),
        ("a:40000", {}, "port_ephemeral"),
        ("a:22", {}, "port_privileged"),
        ("a:1023", {}, "port_privileged"),
        ("a:2222", {"gpu_options": {"per_process_gpu_memory_fraction": 90}}, "memory_fraction"),
        ("a:2221", {"use_per_session_threads": True}, "thread_pool"),
        ("a:2221", {"intra_op_parallelism_threads": 100_000}, "threads_many"),
        ("a:2221", {"device_count": {"GPUS": 1}}, "device_type"),
        ("a:2221", {"gpu_options": {"visible_device_list": "0-3"}}, "visible_devices"),
        ("a:2221", {"device_filters": ["/job:worker/task:2221"]}, "filter_matches_nothing"),
        ("a:2221", {"experimental": {"collective_group_leader": "/job:chief"}}, "leader_unknown"),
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
    assert faults(server_def({"default_session_config": config}, worker=["a:2221"])) == [
        ("not_finite", "/default_session_config/gpu_options/experimental/virtual_devices/0/memory_limit_mb/1")
    ]


def test_profiles_have_the_transport_rules():
    assert faults({"compressionAlgorithm": "zstd", "compression_level": 9}, message="RPCOptions") == [
        ("compression_algorithm", "/compression_algorithm"),
        ("compression_level", "/compression_level"),
    ]


def test_what_is_stored_is_tidy_and_names_no_task():
    own = {"job_name": "worker", "task_index": 1, "port": 2222, "protocol": " GRPC"}
    stored = to_json(
        draft(server_def(own, worker=["\tz:2221 ", "y:2222"], chief=["a:2221 , b:2221"])).message
    )
    assert stored == server_def({"protocol": "grpc"}, chief=["a:2221,b:2221"], worker=["z:2221", "y:2222"])


def test_findings_point_into_the_input_and_stored_ones_into_the_sorted_jobs():
    made = draft(server_def(worker=["localhost:2221"], chief=["a:2221"]))
    assert made.findings[0]["pointer"] == "/cluster/job/0/tasks/0"
    assert made.stored_findings[0]["pointer"] == "/cluster/job/1/tasks/0"


def test_replicas_count_toward_the_limit_on_tasks():
    assert faults(server_def(worker=[",".join(hosts(MAX_TASKS))], ps=["a:2222"])) == [
        ("too_many_tasks", "/cluster")
    ]


def test_a_gap_under_a_strategy_comes_with_advice_that_works():
    [finding] = findings({"worker": {"0": "a:2222", "2": "c:2222", "3": "d:2222"}}, strategy="multi_worker")
    assert "index 1 to a spare host or to the last task" in finding["message"]
    assert faults({"worker": {"0": "a:2222", "2": "c:2222", "1": "d:2222"}}, strategy="multi_worker") == []
