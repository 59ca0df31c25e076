"""The folder of copies: private, cheap to share, and pruned only of what nothing uses."""

import os
import time

import clusterbook
from tests.boot.support import loopback
from tests.support.cases import hosts, server_def


def files(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def fill(cache):
    with (next(cache.glob("copies/*/")) / "version-999").open("wb") as sparse:
        sparse.truncate(60_000_000)


def age(cache, days):
    then = time.time() - days * 24 * 3600
    for path in files(cache):
        os.utime(path, (then, then))


def test_copies_are_private_written_once_and_pruned_when_unused(front, sqlite_server, cache, name):
    clusterbook.fetch(name, "worker", 0, launch="unused")
    (unused,) = cache.rglob("launch-*")
    clusterbook.fetch(name, "worker", 0, launch="run-1")
    assert not any(path.stat().st_mode & 0o077 for path in (cache, *cache.rglob("*")))
    inodes = {path: path.stat().st_ino for path in files(cache) if path != unused}
    age(cache, days=31)
    clusterbook.fetch(name, "worker", 1, launch="run-1")
    assert unused.exists(), "a small cache is left alone"
    fill(cache)
    age(cache, days=31)
    clusterbook.fetch(name, "worker", 1, launch="run-1")
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    clusterbook.fetch(name, "worker", 1)
    assert not unused.exists()
    assert {path: path.stat().st_ino for path in inodes} == inodes


def test_a_copy_outlives_30_days_while_its_run_goes_on(own_server, tasks, environment, cache, name):
    environment["CLUSTERBOOK_URL"] = own_server.url
    for cluster in (name, "other"):
        own_server.admin.save(cluster, server_def(worker=loopback(2)))
    program = ["sh", "-c", 'echo started; read _; test -s "$CLUSTERBOOK_SERVER_DEF"']
    where = {"CLUSTERBOOK_URL": own_server.url, "CLUSTERBOOK_CACHE_DIR": cache}
    running = tasks.run(name, "--job", "worker", "--index", 0, "--launch", "run-1", program=program, **where)
    running.prints("started")
    fill(cache)
    age(cache, days=31)
    clusterbook.fetch("other", "worker", 0)
    assert not list(cache.rglob("version-999"))
    own_server.kill()
    assert clusterbook.fetch(name, "worker", 1, launch="run-1", timeout=0).from_copy
    running.output()


def test_later_tasks_neither_write_to_a_shared_cache_nor_search_it(sqlite_server, tasks, cache, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(3)))

    def run(index):
        arguments = (name, "--job", "worker", "--index", index, "--launch", "run-1")
        tasks.run(*arguments, CLUSTERBOOK_CACHE_DIR=cache).output()
        return {path: path.stat().st_ino for path in files(cache)}

    run(0)
    fill(cache)
    (removed_by_a_search,) = cache.rglob("version-999")
    os.utime(removed_by_a_search, (0, 0))
    before = {path: path.stat().st_ino for path in files(cache)}
    assert run(1) == run(2) == before


def test_a_cache_that_cannot_be_written_is_only_a_notice(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(1)))
    blocked = terminal.home / terminal.write("a-file", "") / "cache"
    result = terminal.run("run", name, "--", "echo", "started", CLUSTERBOOK_CACHE_DIR=blocked)
    assert "Cannot keep a copy" in result.stderr and result.stdout == "started\n"
