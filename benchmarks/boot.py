"""The boot fetch, side by side: fetches for each second of the server's CPU."""

import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import inputs
from benchmarks.processes import LOAD_CORE, cpu_seconds, on_core
from benchmarks.stores import Request, Store, every_store
from tests.support.core import convert

SIZES = (8, 1000, 10_000)
ENCODINGS = ("gzip", "identity")
CONNECTIONS = 32

Rates = dict[tuple[str, int], dict[str, float]]


def rate(store: Store, request: Request, tasks: int, encoding: str, seconds: int) -> float:
    headers = request.headers | {"Connection": "close", "Accept-Encoding": encoding}
    command = [
        "wrk",
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{seconds}s",
        "-s",
        str(Path(__file__).with_name("fetch.lua")),
    ]
    command += [f"--header={name}: {value}" for name, value in headers.items()]
    command += [store.url, "--", request.path, str(tasks), request.body]
    before = cpu_seconds(*store.pids)
    output = subprocess.run(
        [*on_core(LOAD_CORE), *command], capture_output=True, text=True, check=True
    ).stdout
    used = cpu_seconds(*store.pids) - before
    answered, failed = map(int, output.splitlines()[-1].split())
    if failed or not answered:
        raise SystemExit(f"{store.url}{request.path} failed:\n{output}")
    return answered / used


def measure(runs: int, seconds: int) -> Rates:
    samples = defaultdict(lambda: defaultdict(list))
    with every_store() as stores:
        for tasks in SIZES:
            body = convert("ServerDef", inputs.cluster(tasks) | {"job_name": "worker", "protocol": "grpc"})
            requests = {name: store.put(tasks, body) for name, store in stores.items()}
            # The stores take turns, so that a busy moment on the machine does not fall on one alone.
            for _ in range(runs):
                for encoding in ENCODINGS:
                    for name, store in stores.items():
                        samples[encoding, tasks][name].append(
                            rate(store, requests[name], tasks, encoding, seconds)
                        )
    return {
        case: {name: median(rates) for name, rates in by_store.items()}
        for case, by_store in sorted(samples.items())
    }


def rows(rates: Rates) -> list[list[str]]:
    table = [["encoding", "tasks", "times Consul", "the same on granian", *next(iter(rates.values()))]]
    for (encoding, tasks), by_store in rates.items():
        ours = (by_store["Clusterbook"], by_store["Clusterbook on granian"])
        ratios = (f"**{rate / by_store['Consul']:.3g}**" for rate in ours)
        table.append([encoding, f"{tasks:,}", *ratios, *(f"{value:,.0f}" for value in by_store.values())])
    return table
