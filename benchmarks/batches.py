"""Work that comes in bulk: a folder of manifests, and a webhook's backlog. One run of each."""

import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks import inputs
from benchmarks.features import Work, milliseconds
from benchmarks.growth import database_of, grow_audit_log
from benchmarks.processes import cpu_seconds
from tests.support.servers import Server, Terminal, eventually
from tests.teams.receivers import Receiver

FILES, TASKS, EVENTS = 500, 64, 10_000


def _applies(server: Server) -> Iterator[tuple[str, Work]]:
    user = Terminal(server.folder / "home", server)
    (user.home / "clusters").mkdir()
    for state, port in (("all new", 1), ("none changed", 1), ("all changed", 2)):
        for number in range(FILES):
            user.write(f"clusters/{number}.yaml", inputs.manifest(f"team-{number}", TASKS, port))
        yield f"`apply` over {FILES} files of {TASKS} tasks, {state}", partial(user.run, "apply", "clusters")
    yield f"`check` over {FILES} files", partial(user.run, "check", "clusters")
    replacing = partial(user.run, "replace-host", inputs.host(1), "spare", "--all")
    yield f"`replace-host` in {FILES} clusters", replacing


def _backlog(server: Server) -> Iterator[tuple[str, Work]]:
    with Receiver() as receiver, database_of(server) as database:
        server.admin.post("/webhooks", json={"url": receiver.url}).raise_for_status()
        newest = server.admin.get("/audit").json()["items"][0]["sequence"]
        grow_audit_log(database, newest + EVENTS)
        caught_up = partial(eventually, lambda: len(receiver.posts) >= EVENTS, 300)
        yield f"a webhook catches up on {EVENTS:,} events", caught_up


def rows() -> list[list[str]]:
    table = [["work", "seconds", "the server's CPU seconds"]]
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for steps in (_applies, _backlog):
            for title, work in steps(server):
                before = cpu_seconds(server.process.pid)
                seconds = milliseconds(work, runs=1) / 1000
                table.append([title, f"{seconds:.1f}", f"{cpu_seconds(server.process.pid) - before:.1f}"])
    return table
