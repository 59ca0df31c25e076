"""A team's daily work, on clusters that are unlike those of the other benchmarks. Milliseconds, one run."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import clusterbook
from benchmarks import inputs
from benchmarks.features import Work, call, milliseconds
from tests.pages.visitor import Visitor, form_of
from tests.support.cases import server_def
from tests.support.servers import ADMIN_TOKEN, Server


def _scattered(tasks: int) -> dict:
    """No range covers them, and each port draws a warning."""
    names = random.Random(0)
    return server_def(worker=[f"h{names.getrandbits(48):x}.example:50051" for _ in range(tasks)])


def _many_jobs(tasks: int) -> dict:
    return server_def(worker=["w:2222"], **{f"j{n}": [f"n{n}:2222"] for n in range(tasks)})


def _with_filters(tasks: int) -> dict:
    own = {str(index): {"device_filters": ["/job:ps", f"/job:worker/task:{index}"]} for index in range(tasks)}
    filters = {"cluster_device_filters": {"jobs": [{"name": "worker", "tasks": own}]}}
    return server_def(filters, ps=["ps:2222"], worker=inputs.addresses(tasks))


SHAPES: dict[str, Callable[[int], dict]] = {
    "plain": inputs.cluster,
    "scattered": _scattered,
    "IPv6": lambda tasks: server_def(worker=[f"[fd00::{n >> 8:x}:{n & 255:x}]:2222" for n in range(tasks)]),
    "replicas": lambda tasks: server_def(worker=[f"a{n}:2222,b{n}:2223" for n in range(tasks // 2)]),
    "open": lambda tasks: server_def(worker=["*"] * tasks),
    "a job each": _many_jobs,
    "a filter each": _with_filters,
}


def _saving(server: Server, name: str, value: dict) -> Iterator[tuple[str, Work]]:
    path = f"/api/v1/clusters/{name}"
    yield "API: create", call(server, "PUT", path, content=json.dumps(value))
    if "*" not in value["cluster"]["job"][0]["tasks"].values():
        task = f"{path}/tasks/worker/0?launch=run"
        yield "API: a launch's first fetch", call(server, "GET", task)
        yield "API: its next", call(server, "GET", task)
        yield "page: its board", call(server, "GET", f"/clusters/{name}/launches/run")
    yield "page: cluster", call(server, "GET", f"/clusters/{name}")


def _editing(admin: Visitor, name: str) -> Iterator[tuple[str, Work]]:
    pages = []
    yield "page: open the editor", lambda: pages.append(admin.get(f"/clusters/{name}/edit"))
    for action in ("preview", "save"):
        address, fields = form_of(pages[-1])
        fields |= {"intra_op_parallelism_threads": "8", "action": action}
        post = partial(admin.post, pages[-1].url.join(address), data=fields, files={"upload": ("", b"")})
        yield f"page: {action} an edit", lambda post=post: pages.append(post(follow_redirects=False))
    assert pages[-1].status_code == 303


def _reviewing(server: Server, asker: clusterbook.Client, name: str) -> Iterator[tuple[str, Work]]:
    with clusterbook.Client(server.url, ADMIN_TOKEN) as admin:
        asked = []
        yield "Python: ask for a label", lambda: asked.append(asker.request_label(name, "prod", 1)["id"])
        yield "page: the request", call(server, "GET", f"/clusters/{name}/requests/{asked[0]}")
        yield "Python: approve", partial(admin.decide, name, asked[0], "approve")
        yield "Python: roll back", partial(admin.clusters.rollback, name, 1)
        yield "Python: copy", partial(admin.clusters.copy, name, f"{name}-copy")
        files = {}
        download = partial(admin.clusters.download, name, form="manifest")
        yield "Python: get the manifest", lambda: files.update({"cluster.yaml": download().decode()})
        yield "Python: apply it", partial(admin.apply, files)


def rows(tasks: int = 10_000) -> list[list[str]]:
    results: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        server.admin.post("/protections", json={"label": "prod"}).raise_for_status()
        asker = clusterbook.Client(server.url, server.token("editor"))
        admin = Visitor(server, ADMIN_TOKEN)
        # The first round only warms the server up.
        for number, (shape, size) in enumerate([("plain", 8), *((shape, tasks) for shape in SHAPES)]):
            name = f"shape-{number}"
            for steps in (
                _saving(server, name, SHAPES[shape](size)),
                _editing(admin, name),
                _reviewing(server, asker, name),
            ):
                for title, work in steps:
                    results.setdefault(title, {})[shape] = f"{milliseconds(work, runs=1):,.0f}"
    body = ([title, *(cells.get(shape, "") for shape in SHAPES)] for title, cells in results.items())
    return [[f"{tasks:,} tasks", *SHAPES], *body]
