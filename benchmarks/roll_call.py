"""The roll call: thousands of simulated tasks beside Consul, a whole launch's life, and four real tasks."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import uvloop

from benchmarks import crowd, inputs, stores
from benchmarks.features import milliseconds
from benchmarks.processes import cpu_seconds, own_peak_megabytes, peak_megabytes
from benchmarks.stores import Store
from tests.support.servers import CLUSTERBOOK, Server, Terminal, eventually, unique

OPEN_CLUSTER = {"worker": ["*+"]}
ENCODINGS = ("gzip", "identity")
_BETWEEN_BEATS = 0.002  # 10,000 real tasks beat about this often.
SETUPS = {
    "uvicorn, SQLite": {},
    "granian, SQLite": {"engine": "granian"},
    "uvicorn, PostgreSQL": {"on_postgres": True},
}


class Launch:
    """Simulated tasks, each of which sends every request on a new connection."""

    def __init__(self, store: Store, size: int, encoding: str = "gzip") -> None:
        self.store, self.size = store, size
        self.path = f"/api/v1/clusters/bench-open/launches/{unique('run')}"
        self.headers = store.headers | {"Accept-Encoding": encoding}
        url = f"{store.url}/api/v1/clusters/bench-open"
        httpx.put(url, json=OPEN_CLUSTER, headers=store.admin_headers)

    def ask_place(self) -> None:
        self._all(
            lambda rank: crowd.request("GET", f"{self.path}/ranks/{rank}?size={self.size}", self.headers)
        )

    def join(self, **more: object) -> None:
        addresses = inputs.launch_addresses(self.size)

        def request(rank: int) -> bytes:
            body = {"process": f"secret-{rank}", "address": addresses[rank], **more}
            return crowd.request(
                "PUT", f"{self.path}/ranks/{rank}?size={self.size}&wait=300", self.headers, body
            )

        self._all(request, at_least_bytes=self.size)

    def report(self, event: str, pause: float = 0, **more: object) -> None:
        def request(rank: int) -> bytes:
            body = {"process": f"secret-{rank}", "event": event, **more}
            return crowd.request(
                "POST", f"{self.path}/tasks/worker/{rank}/reports?wait=300", self.headers, body
            )

        self._all(request, pause=pause)

    def get(self, path: str) -> httpx.Response:
        return httpx.get(self.store.url + path, headers=self.headers, timeout=60).raise_for_status()

    def _all(self, request: Callable[[int], bytes], at_least_bytes: int = 0, pause: float = 0) -> None:
        async def run() -> None:
            await crowd.answered(
                await crowd.send(self.store.port, map(request, range(self.size)), pause), at_least_bytes
            )

        uvloop.run(run())


async def _gather_in_consul(store: Store, size: int, encoding: str) -> None:
    """Each task writes its address and waits for one key, into which a leader puts the list of all."""
    folder, addresses = f"/v1/kv/{unique('bench-')}", inputs.launch_addresses(size)
    headers = store.admin_headers | {"Accept-Encoding": encoding}
    with httpx.Client(base_url=store.url, headers=store.admin_headers, timeout=60) as leader:
        leader.put(f"{folder}/all", content=b"").raise_for_status()
        index = leader.get(f"{folder}/all").headers["X-Consul-Index"]
        wait = crowd.request("GET", f"{folder}/all?raw&index={index}&wait=5m", headers)
        writes = (
            crowd.request("PUT", f"{folder}/tasks/{rank}", headers, at, last=False)
            for rank, at in enumerate(addresses)
        )
        endings = await crowd.send(store.port, (write + wait for write in writes))
        while len(leader.get(f"{folder}/tasks/?recurse").json()) < size:
            time.sleep(1)
        leader.put(f"{folder}/all", content=json.dumps(addresses)).raise_for_status()
    await crowd.answered(endings, at_least_bytes=size)


def _cpu(store: Store, work: Callable[[], object]) -> float:
    before = cpu_seconds(*store.pids)
    work()
    return cpu_seconds(*store.pids) - before


def _clusterbooks() -> Iterator[tuple[str, Store]]:
    for name, options in SETUPS.items():
        with tempfile.TemporaryDirectory() as folder, stores.clusterbook(Path(folder), **options) as store:
            warm_up = Launch(store, 10)
            warm_up.join()
            yield name, store


def gathering_rows(size: int = 5000) -> list[list[str]]:
    crowd.allow_many_connections()
    table = [[f"{size:,} tasks join", *(f"CPU seconds, {encoding}" for encoding in ENCODINGS), "peak MB"]]

    def add(name: str, store: Store, seconds: list[float]) -> None:
        table.append([name, *(f"{used:.2f}" for used in seconds), f"{peak_megabytes(store.pids[0]):.0f}"])

    for name, store in _clusterbooks():
        add(name, store, [_cpu(store, Launch(store, size, encoding).join) for encoding in ENCODINGS])
    stores.require("consul")
    with tempfile.TemporaryDirectory() as folder, stores.consul(Path(folder)) as store:
        work = (partial(uvloop.run, _gather_in_consul(store, size, encoding)) for encoding in ENCODINGS)
        add("Consul KV", store, [_cpu(store, gather) for gather in work])
    return table


def _life(store: Store, size: int) -> list[str]:
    launch = Launch(store, size)
    boot = store.put(8, b"").path.replace("TASK", "0")
    steps = (
        launch.ask_place,
        partial(launch.join, proves=True, beats=True, machine="node"),
        partial(launch.report, "proved"),
        partial(launch.report, "beat"),
        partial(launch.report, "exited", exit_code=0),
    )
    cells = [f"{_cpu(store, step):.2f}" for step in steps[:-1]]
    boots = [_boots_beside(launch, boot, pause) for pause in (_BETWEEN_BEATS, 0)]
    cells.append(f"{_cpu(store, steps[-1]):.2f}")
    assert launch.get(launch.path).json()["state"] == "succeeded"
    for board in (launch.path, launch.path.removeprefix("/api/v1")):
        cells.append(f"{milliseconds(partial(launch.get, board)):.0f} ms")
    return [*cells, *boots]


def _boots_beside(launch: Launch, path: str, pause: float) -> str:
    """Another cluster's boot fetches, each on a new connection, while every task beats once."""
    times = []
    headers = launch.headers | {"Connection": "close"}
    with ThreadPoolExecutor() as pool, httpx.Client(base_url=launch.store.url, headers=headers) as client:
        client.get(path)
        beating = pool.submit(launch.report, "beat", pause)
        while not times or not beating.done():
            started = time.perf_counter()
            client.get(path, timeout=60).raise_for_status()
            times.append((time.perf_counter() - started) * 1000)
            time.sleep(0.02)
        beating.result()
    return f"median {median(times):.0f} ms, worst {max(times):.0f} ms"


def life_rows(size: int = 10_000) -> list[list[str]]:
    crowd.allow_many_connections()
    measures = [
        f"{size:,} tasks",
        *(f"CPU seconds to {step}" for step in ("learn their places", "join", "prove", "beat", "exit")),
        "the board",
        "its page",
        "a boot while they beat at their usual pace",
        "a boot while all beat at once",
    ]
    columns = ([name, *_life(store, size)] for name, store in _clusterbooks())
    return [list(row) for row in zip(measures, *columns, strict=True)]


def start_rows() -> list[list[str]]:
    """Three tasks wait, and a fourth arrives. Each program prints the time, and ends when its input does."""
    program = ["sh", "-c", "date +%s.%N; exec cat"]
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, ExitStack() as stack:
        server.admin.save("four", {"worker": ["*"] * 4})
        user = Terminal(f"{folder}/home", server, CLUSTERBOOK_HOST="127.0.0.1", CLUSTERBOOK_LAUNCH="run")

        def start(index: int) -> subprocess.Popen:
            command = [*CLUSTERBOOK, "run", "four", "--job", "worker", "--index", str(index), "--", *program]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            return stack.enter_context(subprocess.Popen(command, env=user.environment, **pipes))

        def board() -> dict:
            return server.admin.get("/clusters/four/launches/run").json()

        tasks = [start(index) for index in range(3)]
        eventually(lambda: board().get("fetched_count") == 3)
        begun = time.time()
        tasks.append(start(3))
        last_start = max(float(task.stdout.readline()) for task in tasks)
        joined = datetime.fromisoformat(board()["fetches"][3]["time"]).timestamp()
        own_memory = max(own_peak_megabytes(task.pid) for task in tasks)
        memory = max(peak_megabytes(task.pid) for task in tasks)
    return [
        ["four tasks under `clusterbook run`", "result"],
        ["from the last one's join until every program runs", f"{last_start - joined:.2f} s"],
        ["from the start of the last one's command", f"{last_start - begun:.2f} s"],
        ["the most memory that a `run` has held", f"{own_memory:.0f} MB"],
        ["the same with its guard process and the program, `cat`", f"{memory:.0f} MB"],
    ]
