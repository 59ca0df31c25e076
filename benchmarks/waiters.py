"""How long one save takes to reach thousands of waiting tasks, and how boots fare beside a large save."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import uvloop

from benchmarks import crowd, inputs
from benchmarks.processes import SERVER_CORE, on_core, peak_megabytes
from tests.support.servers import ADMIN_TOKEN, CLUSTERBOOK, Server, eventually

WAITERS = 5000


async def _wake_all(server: Server, encoding: str, port: int) -> float:
    def request(task: int) -> bytes:
        path = f"/clusters/waited/tasks/worker/{task}"
        headers = {
            "Authorization": f"Bearer {ADMIN_TOKEN}",
            "Accept-Encoding": encoding,
            "If-None-Match": server.admin.get(path).headers["etag"],
        }
        return crowd.request("GET", f"/api/v1{path}?wait=300", headers)

    endings = await crowd.send(server.port, map(request, range(WAITERS)))
    eventually(lambda: server.metric("clusterbook_waiters") == WAITERS)
    started = time.perf_counter()
    server.admin.put("/clusters/waited", json=inputs.cluster(WAITERS, port), headers={"If-Match": "*"})
    await crowd.answered(endings)
    return time.perf_counter() - started


def _boots_beside_a_save(server: Server) -> list[float]:
    body, times = json.dumps(inputs.cluster(100_000)), []
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(server.admin.put, "/clusters/large", content=body)
        while not saving.done():
            started = time.perf_counter()
            server.admin.get("/clusters/waited/tasks/worker/0?launch=beside").raise_for_status()
            times.append((time.perf_counter() - started) * 1000)
    return times


def _results(engine: str) -> list[str]:
    command = [*on_core(SERVER_CORE), *CLUSTERBOOK]
    with tempfile.TemporaryDirectory() as folder, Server(folder, command=command, engine=engine) as server:
        server.admin.save("waited", inputs.cluster(WAITERS))
        cells = [engine]
        for port, encoding in enumerate(("gzip", "identity"), start=1):
            seconds = uvloop.run(_wake_all(server, encoding, port))
            cells += [f"{seconds:.2f} s", f"{peak_megabytes(server.process.pid):.0f} MB"]
        times = _boots_beside_a_save(server)
    return [*cells, f"median {median(times):.0f} ms, worst {max(times):.0f} ms"]


def rows() -> list[list[str]]:
    crowd.allow_many_connections()
    measures = [
        "measure",
        f"one save reaches {WAITERS:,} waiting tasks, gzip",
        "the server's peak memory by then",
        "the same again, with identity",
        "the server's peak memory by then",
        "a boot fetch during a save of 100,000 tasks",
    ]
    return [list(row) for row in zip(measures, _results("uvicorn"), _results("granian"), strict=True)]
