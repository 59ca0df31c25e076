"""Retries, and the copies on disk."""

import time
from email.utils import formatdate

import pytest

import clusterbook
from tests.boot.support import gateway
from tests.support.cases import hosts
from tests.support.servers import ADMIN_TOKEN, free_port

FOR_EVER = 10_000  # A test that wrongly waits runs into pytest's own limit.


def dead_url():
    return f"http://127.0.0.1:{free_port()}"


def test_passing_faults_are_retried(front, name):
    front.faults += [503, 429, "damage"]
    assert clusterbook.fetch(name, "worker", 0).address == "w0:1"
    assert not front.faults


def test_other_replicas_are_tried(front, sqlite_server, name):
    front.lasting = "silence"
    task = clusterbook.fetch(name, "chief", 0, url=f"{dead_url()},{front.url},{sqlite_server.url}", timeout=6)
    assert not task.from_copy


@pytest.mark.parametrize("fault", [500, 408, 429, 404, 403, 302, "damage", "no digest", "silence", "trickle"])
def test_each_kind_of_outage_boots_from_the_copy_without_waiting(front, name, fault, caplog):
    served = clusterbook.fetch(name, "worker", 0, launch="run-1")
    front.lasting = fault
    task = clusterbook.fetch(name, "worker", 0, launch="run-1", timeout=FOR_EVER)
    assert (task.server_def, task.version, task.from_copy) == (served.server_def, 1, True)
    assert "Using the local copy" in caplog.text


@pytest.mark.parametrize("fault", [503, "silence", "trickle"])
def test_the_deadline_ends_an_outage_with_no_copy(front, name, fault):
    front.lasting = fault
    with pytest.raises(clusterbook.Unavailable, match=f"Gave up after 0.5 s. {front.url}"):
        clusterbook.fetch(name, "worker", 0, timeout=0.5)


@pytest.mark.parametrize(
    ("who", "route"),
    [
        ({"job": "worker", "index": 0, "launch": "run-1"}, "tasks/worker/0"),
        ({"job": "worker", "index": 1, "ref": 1}, "tasks/worker/1"),
        ({"job": "chief", "ref": "1", "launch": "run-2"}, "tasks/chief/0"),
        ({"index": 2, "replica": 1, "launch": "run-1"}, "ranks/2?replica=1"),
    ],
)
def test_one_tasks_copy_boots_any_other(front, sqlite_server, name, who, route):
    clusterbook.fetch(name, "worker", 1, replica=1, launch="run-1")
    front.lasting = 503
    task = clusterbook.fetch(name, url=f"{dead_url()},{front.url}", **who)
    assert task.server_def == sqlite_server.admin.get(f"/clusters/{name}/{route}").content


def test_a_copy_never_stands_for_another_ref_launch_or_server(front, sqlite_server, name):
    sqlite_server.admin.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    for ref in ("latest", "prod"):
        clusterbook.fetch(name, "chief", 0, ref=ref, launch="run-1")
    front.lasting = 503
    assert clusterbook.fetch(name, "chief", 0, ref="prod", launch="run-1").from_copy
    other_label = {"ref": "canary", "launch": "run-1"}
    for who in (
        {},
        {"ref": "prod"},
        {"ref": 2},
        {"launch": "run-2"},
        {"ref": 1, "url": dead_url()},
        other_label,
    ):
        with pytest.raises(clusterbook.Unavailable):
            clusterbook.fetch(name, "chief", 0, timeout=0, **who)
    with pytest.raises(clusterbook.Conflict, match="pinned to version 1, not 2"):
        clusterbook.fetch(name, "chief", 0, launch="run-1", ref=2)
    with pytest.raises(clusterbook.NotFound, match="no task 9"):
        clusterbook.fetch(name, "worker", 9, launch="run-1")


@pytest.mark.parametrize("kind", ["version", "launch"])
@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda _: b"", lambda data: b"\xff" + data])
def test_a_damaged_copy_is_ignored_and_then_mended(front, cache, name, kind, damage):
    clusterbook.fetch(name, "worker", 0, launch="run-1")
    (path,) = cache.rglob(f"{kind}-*")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    front.lasting = 503
    with pytest.raises(clusterbook.Unavailable):
        clusterbook.fetch(name, "worker", 0, launch="run-1", timeout=0)
    front.lasting = None
    clusterbook.fetch(name, "worker", 0, launch="run-1")
    assert path.read_bytes() == whole


@pytest.mark.parametrize("status", [404, 302])
def test_a_proxys_answer_sends_a_write_to_the_next_replica_too(sqlite_server, name, status):
    with gateway(sqlite_server) as proxy:
        proxy.lasting, proxy.fault_headers = status, {"location": "/elsewhere"}
        with clusterbook.Client(f"{proxy.url},{sqlite_server.url}", ADMIN_TOKEN) as client:
            assert client.clusters.save(name, {"worker": hosts(1)})["version"] == 1
        assert proxy.times


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(front, name, as_date):
    front.faults += [429]
    front.fault_headers["retry-after"] = formatdate(time.time() + 4, usegmt=True) if as_date else "2"
    asked = time.monotonic()
    clusterbook.fetch(name, "worker", 0)
    assert front.times[1] - asked >= 2


def test_retry_after_does_not_outlast_the_timeout(front, name):
    front.lasting, front.fault_headers = 503, {"retry-after": str(FOR_EVER)}
    with pytest.raises(clusterbook.Unavailable, match="Gave up"):
        clusterbook.fetch(name, "worker", 0, timeout=0.5)
    assert len(front.times) == 1


def test_a_launch_of_open_addresses_is_never_booted_from_a_copy(own_server, tasks, name):
    own_server.admin.save(name, {"worker": ["*"]})
    arguments = (name, "--launch", "run-1", "--ref", 1, "--timeout", 0)
    tasks.run(*arguments, CLUSTERBOOK_URL=own_server.url).output()
    own_server.kill()
    assert "Gave up" in tasks.run(*arguments, CLUSTERBOOK_URL=own_server.url).refusal()
