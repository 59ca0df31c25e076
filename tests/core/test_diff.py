from copy import deepcopy

from hypothesis import given, settings

from clusterbook.definition.diff import diff, flatten, renumbered, summarise
from clusterbook.definition.merge import merge
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import parse
from clusterbook.wire.topology import add_job
from tests.support.cases import hosts, server_def
from tests.support.core import convert, draft
from tests.support.strategies import clusters


def changes(before, after):
    return diff(flatten(draft(before).message), flatten(draft(after).message))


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


def test_a_merge_keeps_both_sides_and_prefers_mine():
    base = server_def(worker=["a:1", "b:1", "c:1"])
    mine = server_def({"port": 1}, worker=["mine:1", "b:1", "mine:2"])
    theirs = server_def(worker=["a:1", "theirs:1", "theirs:2"], ps=["p:1"])
    merged = merge(*(draft(side).message for side in (base, mine, theirs)))
    assert to_json(merged) == server_def(
        {"protocol": "grpc", "port": 1}, worker=["mine:1", "theirs:1", "mine:2"], ps=["p:1"]
    )


@settings(max_examples=40)
@given(clusters())
def test_a_merge_carries_their_new_job_into_any_cluster(value):
    fraction = {"gpu_options": {"per_process_gpu_memory_fraction": 0.4}}
    base = parse("ServerDef", convert("ServerDef", {"default_session_config": fraction} | value))
    mine, theirs = deepcopy(base), deepcopy(base)
    mine.protocol = "grpc+mine"
    add_job(theirs, "their_job", {0: "t:1"})
    assert flatten(merge(base, mine, theirs)) == flatten(mine) | {"their_job/0": "t:1"}
