"""Every feature through every interface, by the size of the cluster. Milliseconds, the median of three."""

import itertools
import json
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from subprocess import run

from google.protobuf import json_format

import clusterbook
from benchmarks import inputs
from clusterbook.wire.schema import new
from tests.support.core import convert, draft
from tests.support.servers import ADMIN_TOKEN, Server, Terminal

SIZES = (8, 1000, 10_000, 100_000)
TFJOB = """
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: trainer, namespace: ml}
spec:
  tfReplicaSpecs: {Worker: {replicas: %d, template: {spec: {containers: [{name: tensorflow, image: x}]}}}}
"""

Work = Callable[[], object]


def milliseconds(work: Work, runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append((time.perf_counter() - started) * 1000)
    return median(times)


def call(server: Server, method: str, path: str, **options: object) -> Work:
    return lambda: server.admin.request(method, server.url + path, **options).raise_for_status()


def _api(server: Server, name: str, tasks: int) -> Iterator[tuple[str, Work]]:
    path, value = f"/api/v1/clusters/{name}", inputs.cluster(tasks)
    text = json.dumps(value)
    yield "protobuf's `json_format.Parse`, for comparison", lambda: json_format.Parse(text, new("ServerDef"))
    edits = itertools.cycle([text.replace("worker-1.", "spare."), text])
    yield (
        "API: save, one task changed",
        lambda: call(server, "PUT", path, content=next(edits), headers={"If-Match": "*"})(),
    )
    rewrites = itertools.cycle([json.dumps(inputs.cluster(tasks, 2223)), text])
    yield (
        "API: save, every task changed",
        lambda: call(server, "PUT", path, content=next(rewrites), headers={"If-Match": "*"})(),
    )
    yield "API: diff, every task changed", call(server, "GET", f"{path}/diff")
    yield "API: blame", call(server, "GET", f"{path}/blame")
    sources = {
        form: convert("ServerDef", value, target=form)
        for form in ("json", "text", "protobuf", "delimited", "tf_config")
    }
    sources["cluster_spec"] = json.dumps({"worker": inputs.addresses(tasks)})
    sources |= {"tfjob": TFJOB % tasks, "hostlist": "\n".join(inputs.addresses(tasks))}
    sources["manifest"] = inputs.manifest(name, tasks)
    for form, content in sources.items():
        yield (
            f"API: dry run from {form}",
            call(server, "PUT", f"{path}?dry_run=true&from={form}", content=content),
        )
    for form in ("protobuf", "delimited", "json", "text", "tf_config"):
        yield f"API: a task as {form}", call(server, "GET", f"{path}/tasks/worker/1?launch=run&as={form}")
    yield "API: a launch's board", call(server, "GET", f"{path}/launches/run")
    yield "API: find a host", call(server, "GET", f"/api/v1/hosts/{inputs.host(1)}")


def _pages(server: Server, name: str, tasks: int) -> Iterator[tuple[str, Work]]:
    for page in ("", "/edit", "/history", "/diff", "/blame", "/copy", "/launches", "/launches/run"):
        yield f"page: cluster{page}", call(server, "GET", f"/clusters/{name}{page}")
    replacing = f"/hosts/{inputs.host(1)}/replace?new=spare&only={name}"
    yield "page: replace a host", call(server, "GET", replacing)
    yield "page: convert", call(server, "POST", "/convert", files={"file": json.dumps(inputs.cluster(tasks))})


def _clients(server: Server, user: Terminal, name: str, tasks: int) -> Iterator[tuple[str, Work]]:
    yield (
        "Python: `clusterbook.fetch`",
        partial(clusterbook.fetch, name, job="worker", index=1, url=server.url, token=ADMIN_TOKEN),
    )
    url, headers = (
        f"{server.url}/api/v1/clusters/{name}/tasks/worker/1",
        {"Authorization": f"Bearer {ADMIN_TOKEN}"},
    )
    script = f"import httpx; httpx.get({url!r}, headers={headers!r}).raise_for_status()"
    yield "a bare httpx script, for comparison", partial(run, [sys.executable, "-c", script], check=True)
    file = user.write("cluster.json", inputs.cluster(tasks))
    task = [name, "--job=worker", "--index=1", "--launch=alone"]
    for command in (
        ["fetch", *task],
        ["run", *task, "--no-roll-call", "--no-tf-config", "--", "true"],
        ["check", file],
        ["convert", "ServerDef", file],
        ["push", name, file, "--force"],
        ["apply", user.write("cluster.yaml", inputs.manifest(name, tasks)), "--force"],
        ["hosts", inputs.host(1)],
        ["replace-host", inputs.host(1), "spare", name, "--dry-run"],
        *([word, name] for word in ("get", "log", "diff", "blame", "launches")),
        ["--help"],
    ):
        yield f"CLI: `{command[0]}`", partial(user.run, *command, text=False)


def _check_megabytes(tasks: int) -> float:
    text = json.dumps(inputs.cluster(tasks))
    tracemalloc.start()
    draft(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def rows() -> list[list[str]]:
    results: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        user = Terminal(f"{folder}/home", server)
        os.environ["CLUSTERBOOK_CACHE_DIR"] = f"{folder}/cache"
        for tasks in SIZES:
            name = f"bench-{tasks}"
            server.admin.save(name, inputs.cluster(tasks))
            for title, work in itertools.chain(
                _api(server, name, tasks), _pages(server, name, tasks), _clients(server, user, name, tasks)
            ):
                results.setdefault(title, []).append(f"{milliseconds(work):,.0f}")
    results["Python's peak memory for a check, in MB"] = [f"{_check_megabytes(tasks):.1f}" for tasks in SIZES]
    return [
        ["tasks", *(f"{tasks:,}" for tasks in SIZES)],
        *([title, *cells] for title, cells in results.items()),
    ]
