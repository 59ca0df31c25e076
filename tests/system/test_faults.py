import asyncio
import os
import random
import resource
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from filelock import FileLock

from clusterbook.server.background import repeating
from tests.support.cases import hosts
from tests.support.processes import descendants, on_linux, state_of
from tests.support.servers import ADMIN_TOKEN, Postgres, Server, Terminal, eventually

ONE, TWO = {"worker": ["a:1"]}, {"worker": ["a:1", "b:1"]}


def start_waiter(pool, server):
    seen = {"If-None-Match": server.admin.get("/clusters/c/ranks/0").headers["etag"]}
    waiting = pool.submit(server.admin.get, "/clusters/c/ranks/0?wait=200", headers=seen)
    eventually(lambda: server.metric("clusterbook_waiters") == 1)
    return waiting


def test_replicas_start_together_and_ride_out_a_database_outage(tmp_path):
    with ExitStack() as stack:
        postgres, pool = stack.enter_context(Postgres()), stack.enter_context(ThreadPoolExecutor())
        url = postgres.new_database()
        first, second, third = pool.map(stack.enter_context, [Server(tmp_path / name, url) for name in "abc"])
        assert len(third.admin.get("/audit").json()["items"]) == 1
        first.admin.save("c", ONE)
        waiting = start_waiter(pool, second)

        postgres.stop()
        for path in ("/api/v1/clusters/c/ranks/0", "/api/v1/clusters", "/readyz", "/"):
            response = first.admin.get(first.url + path)
            assert (response.status_code, "retry-after" in response.headers) == (503, True), path
        assert httpx.get(f"{first.url}/healthz").is_success

        postgres.start()
        assert httpx.get(f"{first.url}/readyz").is_success
        first.admin.save("c", TWO)
        assert waiting.result().headers["clusterbook-version"] == "2"


@on_linux
def test_a_full_disk_refuses_the_save_and_damages_nothing(tmp_path):
    noise = random.Random(1)
    large = {"worker": [f"h{noise.randbytes(24).hex()}:1" for _ in range(30_000)]}
    with Server(tmp_path) as server:
        server.admin.save("c", ONE)
        unlimited = resource.prlimit(
            server.process.pid, resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY)
        )
        refused = server.admin.put("/clusters/c", json=large, headers={"If-Match": "*"})
        assert (refused.status_code, "temporary disk is full" in refused.json()["detail"]) == (507, True)
        written = (tmp_path / "data" / "clusterbook.db-wal").stat().st_size
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (written, resource.RLIM_INFINITY))
        refused = server.admin.put("/clusters/c", json=TWO, headers={"If-Match": "*"})
        assert (refused.status_code, "database's disk is full" in refused.json()["detail"]) == (507, True)
        assert server.admin.get("/clusters/c/ranks/0").headers["clusterbook-version"] == "1"
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert server.admin.save("c", large)["version"] == 2
        Terminal(tmp_path / "home", **server.database).run("audit", "verify")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_releases_waiters_and_finishes_a_save(tmp_path, workers, engine):
    server = Server(tmp_path, arguments=["--workers", workers], engine=engine)
    with server, ThreadPoolExecutor() as pool:
        server.admin.save("c", ONE)
        with server.connect() as slow:
            head = (
                f"Host: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 2\r\nExpect: 100-continue"
            )
            slow.sendall(f"PUT /api/v1/profiles/late HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert slow.recv(1000).startswith(b"HTTP/1.1 100")
            waiting = start_waiter(pool, server)
            server.admin.get("/clusters/c/ranks/0?launch=run")
            os.kill(server.process.pid, signal.SIGTERM)
            assert waiting.result().status_code == 304
            slow.sendall(b"{}")
            assert slow.recv(1000).startswith(b"HTTP/1.1 201")
        server.process.wait(30)
    with server:
        assert server.admin.get("/clusters/c/launches/run").json()["fetched"] == ["worker/0"]


def test_a_waiter_that_hangs_up_frees_its_place(tmp_path, engine):
    with Server(tmp_path, engine=engine) as server:
        server.admin.save("c", ONE)
        with server.connect() as waiter:
            head = f"Host: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nIf-None-Match: *"
            waiter.sendall(f"GET /api/v1/clusters/c/ranks/0?wait=200 HTTP/1.1\r\n{head}\r\n\r\n".encode())
            eventually(lambda: server.metric("clusterbook_waiters") == 1)
        eventually(lambda: server.metric("clusterbook_waiters") == 0)


def test_metrics_add_up_over_workers_and_hold_no_names(tmp_path, engine):
    with Server(tmp_path, arguments=["--workers", "2"], engine=engine) as server:
        server.admin.save("private", ONE)
        for number in range(40):
            server.admin.get("/clusters/private/tasks/worker/0", headers={"Connection": "close"})
            server.admin.get(f"/private{number}")
        series = 'clusterbook_requests_total{method="GET",route="get_task",status="200"}'
        eventually(lambda: server.metric(series) == 40)
        assert "private" not in server.admin.get(f"{server.url}/metrics").text
        assert ADMIN_TOKEN not in server.log.read_text()


@on_linux
def test_the_largest_cluster_saves_and_boots_in_two_gibibytes(tmp_path, engine):
    with Server(tmp_path, engine=engine) as server:
        [worker] = server.workers()
        resource.prlimit(worker, resource.RLIMIT_AS, (2**31, 2**31))
        long_names = hosts(100_000, ".".join(["n" * 40] * 3))
        assert server.admin.save("c", {"worker": long_names})["task_count"] == 100_000
        assert long_names[-1].encode() in server.admin.get("/clusters/c/ranks/99999?launch=run").content


@on_linux
def test_serve_raises_its_open_file_limit(tmp_path, engine):
    command = ["sh", "-c", 'ulimit -S -n 256 && exec "$@"', "sh", sys.executable, "-m", "clusterbook"]
    with Server(tmp_path, command=command, engine=engine) as server:
        [worker] = server.workers()
        soft, hard = resource.prlimit(worker, resource.RLIMIT_NOFILE)
        assert soft == min(hard, 65_536)


def test_a_server_killed_by_its_main_pid_leaves_no_worker_on_its_port(tmp_path, engine):
    with Server(tmp_path, arguments=["--workers", "2"], engine=engine) as server:
        server.process.kill()
        eventually(lambda: not server.holds_its_port())


@on_linux
@on_linux
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_is_stopped_while_it_waits_to_migrate_leaves_nothing_behind(tmp_path, number):
    server = Server(tmp_path)
    (tmp_path / "data").mkdir()
    with ExitStack() as stack:
        with FileLock(tmp_path / "data" / "clusterbook.db.lock"):
            server.spawn()
            stack.push(server)
            [helper] = eventually(lambda: descendants(server.process.pid))
            server.process.send_signal(number)
            server.process.wait(10)
            eventually(lambda: state_of(helper) == "Z", 10)
        server.start().admin.save("c", ONE)


def test_a_frozen_database_gets_503_and_does_not_hold_up_sigterm(tmp_path):
    with ExitStack() as stack:
        postgres, pool = stack.enter_context(Postgres()), stack.enter_context(ThreadPoolExecutor())
        url = postgres.new_database()
        servers = [Server(tmp_path / engine, url, engine=engine) for engine in ("uvicorn", "granian")]
        for server in pool.map(stack.enter_context, servers):
            server.admin.save("c", ONE)
        for server in servers:
            server.admin.get("/clusters/c/ranks/0?launch=run")  # Its board is still to be written.

        def ask_and_stop(server):
            assert server.admin.get("/clusters/c/ranks/0").status_code == 503
            server.process.terminate()
            server.process.wait(35)

        with postgres.frozen():
            list(pool.map(ask_and_stop, servers))


def test_a_background_task_logs_an_error_and_goes_on(caplog):
    async def run():
        failures, has_recovered = [OSError("Too many open files")] * 2, asyncio.Event()

        async def step():
            if failures:
                raise failures.pop()
            has_recovered.set()

        async with repeating("testing", step, pause=0):
            await has_recovered.wait()

    asyncio.run(asyncio.wait_for(run(), 30))
    assert caplog.text.count("Unexpected error while testing") == 2
