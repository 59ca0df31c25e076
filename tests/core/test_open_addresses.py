import pytest

from clusterbook.definition.diff import diff, flatten, renumbered, summarise
from clusterbook.wire.addresses import OpenAddress, open_address
from clusterbook.wire.json_writer import to_json
from tests.support.cases import server_def
from tests.support.core import draft, faults


@pytest.mark.parametrize(
    ("address", "meaning"),
    [
        ("*", OpenAddress()),
        ("*+", OpenAddress(None, True)),
        ("*:2222", OpenAddress(2222)),
        ("*:2222+", OpenAddress(2222, True)),
    ],
)
def test_an_open_address_reads_and_writes(address, meaning):
    assert (open_address(address), str(meaning)) == (meaning, address)


@pytest.mark.parametrize(
    ("jobs", "strategy"),
    [
        ({"chief": ["*"], "worker": ["*+"]}, "multi_worker"),
        ({"chief": ["*"], "ps": ["*", "*"], "worker": ["*+"]}, "parameter_server"),
        ({"chief": ["head:2222"], "worker": ["*:2222", "*:2222", "*:2222+"]}, "multi_worker"),
        ({"a": ["x:2222,y:2222"], "b": {"3": "*", "7": "*+"}}, "server"),
    ],
)
def test_open_addresses_are_stored_as_written_with_no_finding(jobs, strategy):
    made = draft(server_def(**jobs), strategy=strategy)
    assert made.findings == []
    assert to_json(made.message) == server_def({"protocol": "grpc"}, **jobs)


@pytest.mark.parametrize(
    ("jobs", "options", "code"),
    [
        ({"worker": ["*+", "*"]}, {}, "rest_misplaced"),
        ({"ps": ["*+"], "worker": ["*+"]}, {}, "rest_misplaced"),
        ({"worker": {2**31 - 1: "*+"}}, {}, "rest_misplaced"),
        ({"worker": ["*+:2222"]}, {}, "address_open"),
        ({"worker": ["*.example:2222"]}, {}, "address_open"),
        ({"worker": ["gpu1:2222+"]}, {}, "address_open"),
        ({"worker": ["a:2222,*"]}, {}, "address_open"),
        ({"worker": ["*:0"]}, {}, "address_port"),
        ({"worker": ["*:70000"]}, {}, "address_port"),
        ({"worker": ["*:22"]}, {}, "port_privileged"),
        ({"worker": ["*:40000+"]}, {}, "port_ephemeral"),
        ({"worker": ["localhost:2222", "*"]}, {}, "loopback_mixed"),
        ({"worker": ["*"]}, {"port": 2222}, "port_open"),
        ({"worker": ["*:2300"]}, {"port": 2222}, "port_override"),
        ({"worker": ["*"]}, {"job_name": "worker", "task_index": 1}, "own_task_unknown"),
    ],
)
def test_a_mistake_with_an_open_address_is_named(jobs, options, code):
    assert [found for found, _ in faults(server_def(options, **jobs))] == [code]


def test_a_strategy_has_one_chief():
    found = faults({"chief": ["*+"], "worker": ["*"]}, strategy="multi_worker")
    assert found == [("strategy_single", "/cluster/job/0/tasks")]


def test_filters_may_name_tasks_that_only_a_launch_adds():
    options = {
        "default_session_config": {"device_filters": ["/job:worker/task:9"]},
        "cluster_device_filters": {"jobs": [{"name": "worker", "tasks": {"9": {"device_filters": ["/"]}}}]},
    }
    assert faults(server_def(options, worker=["*+"])) == []
    assert len(faults(server_def(options, worker=["*"]))) == 2


def test_an_open_address_is_no_machine_that_could_be_renumbered():
    before, after = (flatten(draft(jobs).message) for jobs in ({"ps": ["*"]}, {"worker": ["*", "*+"]}))
    changes = diff(before, after)
    assert renumbered(changes) == []
    assert summarise(changes) == ["worker: 2 or more tasks added", "ps: 1 task removed"]
