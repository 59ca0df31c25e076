"""Work that comes in bulk: a folder of manifests, and a webhook's backlog. One run of each."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from benchmarks import inputs
from benchmarks.features import Work, milliseconds
from benchmarks.growth import database_of, grow_audit_log
from benchmarks.processes import cpu_seconds
from tests.support.servers import Server, Terminal, eventually
from tests.teams.receivers import Receiver

TASKS, EVENTS = 64, 10_000
_ports = itertools.count(10_000)


def _applies(server: Server, files: int) -> Iterator[tuple[str, Work]]:
    user = Terminal(server.folder / "home", server)
    (user.home / "clusters").mkdir()
    names = [f"team-{number}" for number in range(files)]
    for state, port in (("all new", 2222), ("none changed", 2222), ("all changed", 2223)):
        for name in names:
            user.write(f"clusters/{name}.yaml", inputs.manifest(name, TASKS, port))
        yield (
            f"`apply` over {files:,} files of {TASKS} tasks, {state}",
            partial(user.run, "apply", "clusters"),
        )
    yield f"`check` over {files:,} files", partial(user.run, "check", "clusters")
    replacing = partial(user.run, "replace-host", inputs.host(1), "spare", "--all")
    yield f"`replace-host` in {files:,} clusters", replacing


def _backlog(server: Server) -> Iterator[tuple[str, Work]]:
    with Receiver() as receiver, database_of(server) as database:
        server.admin.post("/webhooks", json={"url": receiver.url}).raise_for_status()
        newest = server.admin.get("/audit").json()["items"][0]["sequence"]
        grow_audit_log(database, newest + EVENTS)
        caught_up = partial(eventually, lambda: len(receiver.posts) >= EVENTS, 300)
        yield f"a webhook catches up on {EVENTS:,} events", caught_up


def _slowest_save_beside(server: Server, work: Work) -> float:
    """Seconds. Someone saves a small cluster five times a second, for as long as the work takes."""
    times = []
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not times or not wait([working], timeout=0.2).done:
            save = partial(server.admin.save, "beside", {"worker": [f"beside:{next(_ports)}"]})
            times.append(milliseconds(save, runs=1) / 1000)
        working.result()
    return max(times)


def rows() -> list[list[str]]:
    table = [["work", "seconds", "the server's CPU seconds", "the slowest save meanwhile"]]
    for steps in (partial(_applies, files=500), partial(_applies, files=5000), _backlog):
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            for title, work in steps(server):
                started, before = time.perf_counter(), cpu_seconds(server.process.pid)
                slowest = _slowest_save_beside(server, work)
                seconds, used = time.perf_counter() - started, cpu_seconds(server.process.pid) - before
                table.append([title, f"{seconds:.1f}", f"{used:.1f}", f"{slowest:.2f} s"])
    return table
