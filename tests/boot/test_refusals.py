"""What the server has refused, no copy grants in an outage."""

import pytest

import clusterbook
from tests.support.cases import hosts, server_def
from tests.support.servers import unique


@pytest.fixture
def fetch(front, name):
    return lambda index=0, **who: clusterbook.fetch(name, "worker", index, timeout=0, **who)


@pytest.fixture
def in_outage(front, fetch):
    def boots(**who):
        front.lasting = 503
        try:
            return fetch(**who).from_copy
        except clusterbook.Unavailable:
            return False
        finally:
            front.lasting = None

    return boots


def test_a_version_that_the_launch_is_not_pinned_to(sqlite_server, fetch, in_outage, name):
    sqlite_server.admin.get(f"/clusters/{name}/tasks/worker/0?launch=run-1")  # On another machine.
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    fetch(ref=2)
    with pytest.raises(clusterbook.Conflict):
        fetch(ref=2, launch="run-1")
    assert not in_outage(ref=2, launch="run-1", index=1)
    assert in_outage(ref=2, launch="run-2")


def test_a_revoked_token(sqlite_server, front, fetch, in_outage):
    token_name = unique("reader")
    token = sqlite_server.token("reader", token_name)
    fetch(launch="run-1", token=token)
    sqlite_server.admin.delete(f"/tokens/{token_name}").raise_for_status()
    with pytest.raises(clusterbook.Unauthorized):
        clusterbook.fetch("another-cluster", "worker", 0, token=token)
    assert in_outage(launch="run-1"), "another token on this disk keeps its copy"
    front.lasting = 503
    with pytest.raises(clusterbook.Unavailable, match="copy is not used, since the server last refused"):
        fetch(launch="run-1", token=token)


def test_an_archived_cluster_until_it_is_restored(sqlite_server, fetch, in_outage, name):
    fetch(launch="run-1")
    sqlite_server.admin.delete(f"/clusters/{name}").raise_for_status()
    with pytest.raises(clusterbook.NotFound):
        fetch()
    fetch(launch="run-1")  # A launch that was pinned before goes on.
    assert in_outage(launch="run-1")
    assert not in_outage(ref=1) and not in_outage(ref=1, launch="run-2")
    sqlite_server.admin.post(f"/clusters/{name}/restore").raise_for_status()
    fetch(ref=1)
    assert in_outage(ref=1)


def test_a_deleted_launch(sqlite_server, fetch, in_outage, name):
    fetch(launch="run-1")
    sqlite_server.admin.delete(f"/clusters/{name}/launches/run-1").raise_for_status()
    with pytest.raises(clusterbook.Conflict):
        fetch(launch="run-1")
    assert not in_outage(launch="run-1") and not in_outage(launch="run-1", ref=1, index=1)


@pytest.mark.parametrize("mistake", [{"index": 9}, {"ref": 9}, {"ref": "prdo"}])
def test_one_tasks_mistake_costs_the_others_nothing(fetch, in_outage, mistake):
    fetch(launch="run-1")
    with pytest.raises((clusterbook.NotFound, clusterbook.Conflict)):
        fetch(launch="run-1", **mistake)
    assert in_outage(launch="run-1") and in_outage(ref=1)
