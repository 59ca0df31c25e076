from copy import deepcopy

from hypothesis import given, settings

from clusterbook.definition.diff import diff, diff_messages, flatten, renumbered, summarise
from clusterbook.wire.schema import parse
from tests.support.cases import hosts, server_def
from tests.support.core import convert, draft
from tests.support.strategies import clusters


def changes(before, after):
    return diff_messages(draft(before).message, {}, draft(after).message, {})


@settings(max_examples=60)
@given(clusters(), clusters())
def test_leaving_out_the_shared_tasks_changes_no_diff(one, other):
    old, new = (parse("ServerDef", convert("ServerDef", value)) for value in (one, other))
    edited = deepcopy(old)
    edited.cluster.job[0].tasks[0] = "spare:2222"
    for after in (new, edited):
        expected = diff(flatten(old, strategy="server"), flatten(after, profile="wan@1"))
        assert diff_messages(old, {"strategy": "server"}, after, {"profile": "wan@1"}) == expected


def test_a_new_job_moves_nothing_else():
    found = changes(server_def(worker=["a:1", "b:1"]), server_def(worker=["a:1", "c:1"], ps=["p:1", "q:1"]))
    assert summarise(found) == ["worker/1: b:1 -> c:1", "ps: 2 tasks added"]
    assert [change["path"] for change in found] == ["worker/1", "ps/0", "ps/1"]


def test_options_and_filters_have_paths_of_their_own():
    options = {
        "default_session_config": {"device_count": {"GPU": 0}},
        "cluster_device_filters": {
            "jobs": [{"name": "worker", "tasks": {"0": {"device_filters": ["/job:worker"]}}}]
        },
    }
    assert changes(server_def(options, worker=["a:1"]), server_def(worker=["a:1"])) == [
        {"path": "default_session_config.device_count.GPU", "before": 0, "after": None},
        {"path": "cluster_device_filters.worker/0", "before": ["/job:worker"], "after": None},
    ]


def test_removing_a_task_in_the_middle_renumbers_the_rest():
    found = changes(server_def(worker=hosts(100)), server_def(worker=hosts(100)[1:]))
    assert summarise(found) == ["worker: 99 tasks changed", "worker: 1 task removed"]
    assert renumbered(found)[0] == (hosts(2)[1], "worker/1", "worker/0")
