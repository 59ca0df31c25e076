"""The stores that are compared, each on one core, and each able to serve a cluster's bytes."""

import base64
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx

from benchmarks import inputs
from benchmarks.processes import SERVER_CORE, on_core
from tests.support.servers import ADMIN_TOKEN, CLUSTERBOOK, Postgres, Server, eventually, free_port


@dataclass(frozen=True)
class Request:
    path: str  # TASK stands for a task's index.
    headers: dict[str, str]
    body: str = ""


@dataclass(frozen=True)
class Store:
    url: str
    pids: list[int]
    put: Callable[[int, bytes], Request]  # Takes the number of tasks and one task's bytes.
    headers: dict[str, str] = field(default_factory=dict)  # With a token that reads,
    admin_headers: dict[str, str] = field(default_factory=dict)  # and with one that writes.

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])


def require(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        raise SystemExit(f"Not on PATH: {', '.join(missing)}. docs/performance.md says where to get them.")


@contextmanager
def running(command: list[str], ready_url: str) -> Iterator[int]:
    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(ready_url).text.strip() != '""'  # Consul's leader, before there is one.
        return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*on_core(SERVER_CORE), *command], start_new_session=True, **quiet) as process:
        try:
            eventually(is_ready)
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def clusterbook(folder: Path, on_postgres: bool = False, engine: str = "uvicorn") -> Iterator[Store]:
    with ExitStack() as stack:
        pids, url = [], None
        if on_postgres:  # On the server's core too, and its CPU time counts.
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {SERVER_CORE})
            postgres = stack.enter_context(Postgres())
            os.sched_setaffinity(0, cores)
            pids, url = (
                [int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0])],
                postgres.new_database(),
            )
        server = stack.enter_context(
            Server(folder, url, command=[*on_core(SERVER_CORE), *CLUSTERBOOK], engine=engine)
        )
        headers = {"Authorization": f"Bearer {server.token('reader', scope='bench-*')}"}

        def put(tasks: int, _: bytes) -> Request:
            server.admin.save(f"bench-{tasks}", inputs.cluster(tasks))
            return Request(f"/api/v1/clusters/bench-{tasks}/tasks/worker/TASK?launch=run-1", headers)

        yield Store(
            server.url, [server.process.pid, *pids], put, headers, {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        )


@contextmanager
def consul(folder: Path) -> Iterator[Store]:
    ports = {name: free_port() for name in ("http", "server", "serf_lan")} | {
        "dns": -1,
        "grpc": -1,
        "serf_wan": -1,
    }
    config = {
        "ports": ports,
        "log_level": "warn",
        "disable_update_check": True,
        "limits": {"http_max_conns_per_client": 10_000},
        "acl": {"enabled": True, "default_policy": "deny", "tokens": {"master": "bench-root"}},
    }
    (folder / "consul.json").write_text(json.dumps(config))
    url = f"http://127.0.0.1:{ports['http']}"
    with running(
        ["consul", "agent", "-dev", "-config-file", str(folder / "consul.json")], f"{url}/v1/status/leader"
    ) as pid:
        root = httpx.Client(base_url=f"{url}/v1", headers={"X-Consul-Token": "bench-root"})
        policy = {"Name": "read", "Rules": 'key_prefix "bench-" { policy = "read" }'}
        eventually(lambda: root.put("/acl/policy", json=policy).is_success)
        token = root.put("/acl/token", json={"Policies": [{"Name": "read"}]}).json()["SecretID"]

        def put(tasks: int, body: bytes) -> Request:
            root.put(f"/kv/bench-{tasks}", content=body).raise_for_status()
            return Request(f"/v1/kv/bench-{tasks}?raw", {"X-Consul-Token": token})

        yield Store(url, [pid], put, {"X-Consul-Token": token}, {"X-Consul-Token": "bench-root"})


@contextmanager
def etcd(folder: Path) -> Iterator[Store]:
    url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    command = [
        "etcd",
        f"--data-dir={folder}/data",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
    ]
    command += [
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    with running(command, f"{url}/health") as pid:

        def put(tasks: int, body: bytes) -> Request:
            key = {"key": base64.b64encode(f"bench-{tasks}".encode()).decode()}
            httpx.post(
                f"{url}/v3/kv/put", json=key | {"value": base64.b64encode(body).decode()}
            ).raise_for_status()
            return Request("/v3/kv/range", {}, json.dumps(key))

        yield Store(url, [pid], put)


@contextmanager
def nginx(folder: Path) -> Iterator[Store]:
    port = free_port()
    temporary = " ".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}} http "
        f"{{ {temporary} "
        "access_log off; sendfile on; gzip_static on; server "
        f"{{ listen 127.0.0.1:{port}; root {folder}; }} }}"
    )
    url = f"http://127.0.0.1:{port}"
    with running(["nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")], url) as pid:
        yield Store(url, [pid], partial(_put_files, folder))


@contextmanager
def bare_granian(folder: Path) -> Iterator[Store]:
    """Scheduled as `serve --engine granian` has it."""
    port = free_port()
    command = ["chrt", "--batch", "0", "env", f"FOLDER={folder}", sys.executable, "-m", "granian"]
    command += ["--interface=asginl", "--http=1", "--no-ws", f"--port={port}", "benchmarks.constant:app"]
    url = f"http://127.0.0.1:{port}"
    with running(command, url) as pid:
        yield Store(url, [pid], partial(_put_files, folder))


def _put_files(folder: Path, tasks: int, body: bytes) -> Request:
    (folder / f"bench-{tasks}").write_bytes(body)
    (folder / f"bench-{tasks}.gz").write_bytes(gzip.compress(body))
    return Request(f"/bench-{tasks}", {})


@contextmanager
def every_store() -> Iterator[dict[str, Store]]:
    require("wrk", "taskset", "chrt", "consul", "etcd", "nginx")
    starters = {
        "Clusterbook": clusterbook,
        "Clusterbook on granian": lambda folder: clusterbook(folder, engine="granian"),
        "Clusterbook on PostgreSQL": lambda folder: clusterbook(folder, on_postgres=True),
        "Consul": consul,
        "etcd": etcd,
        "bare granian": bare_granian,
        "nginx": nginx,
    }
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(start(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
            for name, start in starters.items()
        }
