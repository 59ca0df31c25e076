"""How long one save takes to reach thousands of waiting tasks, and how boots fare beside a large save."""

import asyncio
import json
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import uvloop

from benchmarks import inputs
from benchmarks.processes import SERVER_CORE, on_core, peak_megabytes
from tests.support.servers import ADMIN_TOKEN, CLUSTERBOOK, Server, eventually

WAITERS = 5000


class _Waiter(asyncio.Protocol):
    """Throws the body away, so that the time is the server's and not this client's."""

    def __init__(self) -> None:
        self.start, self.ended = b"", asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.start = self.start or data[:12]

    def connection_lost(self, _: Exception | None) -> None:
        self.ended.set_result(self.start)


async def _wake_all(server: Server, encoding: str, port: int) -> float:
    endings = []
    for task in range(WAITERS):
        path = f"/clusters/waited/tasks/worker/{task}"
        etag = server.admin.get(path).headers["etag"]
        transport, waiter = await asyncio.get_running_loop().create_connection(
            _Waiter, "127.0.0.1", server.port
        )
        head = f"Host: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nConnection: close\r\n"
        head += f"Accept-Encoding: {encoding}\r\nIf-None-Match: {etag}"
        transport.write(f"GET /api/v1{path}?wait=300 HTTP/1.1\r\n{head}\r\n\r\n".encode())
        endings.append(waiter.ended)
    eventually(lambda: f"clusterbook_waiters {WAITERS}.0" in server.admin.get(f"{server.url}/metrics").text)
    started = time.perf_counter()
    server.admin.put("/clusters/waited", json=inputs.cluster(WAITERS, port), headers={"If-Match": "*"})
    assert set(await asyncio.gather(*endings)) == {b"HTTP/1.1 200"}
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


def rows() -> list[list[str]]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    table = [["measure", "result"]]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, command=[*on_core(SERVER_CORE), *CLUSTERBOOK]) as server,
    ):
        server.admin.save("waited", inputs.cluster(WAITERS))
        for port, encoding in enumerate(("gzip", "identity"), start=1):
            seconds = uvloop.run(_wake_all(server, encoding, port))
            table.append([f"one save reaches {WAITERS:,} waiting tasks, {encoding}", f"{seconds:.2f} s"])
        table.append(["the server's peak memory by then", f"{peak_megabytes(server.process.pid):.0f} MB"])
        times = _boots_beside_a_save(server)
        table.append(
            [
                "a boot fetch during a save of 100,000 tasks",
                f"median {median(times):.0f} ms, worst {max(times):.0f} ms",
            ]
        )
    return table
