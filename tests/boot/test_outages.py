"""Retries, and the copies on disk."""

import os
import time
from pathlib import Path

import pytest

import clusterbook
from tests.boot.support import gateway
from tests.support.cases import hosts, server_def
from tests.support.servers import free_port

FOR_EVER = 10_000  # A test that wrongly waits runs into pytest's own limit.


@pytest.fixture
def cache(environment, tmp_path):
    environment["CLUSTERBOOK_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def front(sqlite_server, environment, cache, name):
    """The server, behind a gateway that fails on request."""
    options = {"default_session_config": {"rpc_options": {"num_channels_per_target": 2}}}
    sqlite_server.admin.save(name, server_def(options, chief=["c:1"], worker=["w0:1", "w1:1,w1b:2"]))
    with gateway(sqlite_server) as running:
        environment["CLUSTERBOOK_URL"] = running.url
        yield running


def files(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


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
    for who in ({}, {"ref": "prod"}, {"ref": 2}, {"launch": "run-2"}, {"ref": 1, "url": dead_url()}):
        with pytest.raises(clusterbook.Unavailable):
            clusterbook.fetch(name, "chief", 0, timeout=0, **who)
    with pytest.raises(clusterbook.Conflict, match="pinned to version 1, not 2"):
        clusterbook.fetch(name, "chief", 0, launch="run-1", ref=2)
    with pytest.raises(clusterbook.NotFound, match="no task 9"):
        clusterbook.fetch(name, "worker", 9, launch="run-1")


def test_a_launch_that_was_pinned_anew_boots_its_new_version(front, sqlite_server, name):
    with gateway(sqlite_server) as second:
        clusterbook.fetch(name, "worker", 0, launch="run-1")
        sqlite_server.admin.delete(f"/clusters/{name}/launches/run-1")
        sqlite_server.admin.save(name, server_def(worker=hosts(2)))
        clusterbook.fetch(name, "worker", 0, launch="run-1", url=second.url)
        front.lasting = second.lasting = 503
        assert (
            clusterbook.fetch(name, "worker", 0, launch="run-1", url=f"{front.url},{second.url}").version == 2
        )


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


def test_copies_are_private_written_once_and_pruned_when_unused(front, sqlite_server, cache, name):
    clusterbook.fetch(name, "worker", 0, launch="unused")
    (unused,) = cache.rglob("launch-*")
    clusterbook.fetch(name, "worker", 0, launch="run-1")
    assert not any(path.stat().st_mode & 0o077 for path in (cache, *cache.rglob("*")))
    inodes = {path: path.stat().st_ino for path in files(cache) if path != unused}
    long_ago = time.time() - 31 * 24 * 3600
    for path in files(cache):
        os.utime(path, (long_ago, long_ago))
    clusterbook.fetch(name, "worker", 1, launch="run-1")
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    clusterbook.fetch(name, "worker", 1)
    assert not unused.exists()
    assert {path: path.stat().st_ino for path in inodes} == inodes


def test_a_cache_that_cannot_be_written_is_only_a_notice(front, terminal, name):
    blocked = terminal.home / terminal.write("a-file", "") / "cache"
    command = ["run", name, "--job", "chief", "--ref", 1, "--", "printenv", "CLUSTERBOOK_SERVER_DEF"]
    result = terminal.run(*command, CLUSTERBOOK_CACHE_DIR=blocked)
    assert "Cannot keep a copy" in result.stderr
    assert Path(result.stdout.strip()).read_bytes() == clusterbook.fetch(name, "chief").server_def
