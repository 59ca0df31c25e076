"""Prometheus metrics. No label holds anything that a client chose, so their number is bounded."""

import os
import re
from collections import defaultdict
from pathlib import Path

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")

_requests = Counter("clusterbook_requests", "Requests answered.", ["method", "route", "status"])
_durations = Histogram(
    "clusterbook_request_seconds",
    "Time to answer, for requests that did not ask to wait.",
    ["method", "route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)
waiters = Gauge("clusterbook_waiters", "Requests held by wait=.", multiprocess_mode="livesum")


# How long each request took, by method, route and status. None is for one that asked to wait.
_uncounted: defaultdict[tuple[str, str, int], list[float | None]] = defaultdict(list)


def observe(method: str, route: str, status: int, seconds: float | None) -> None:
    """Only notes it, since counting requests one by one would cost a tenth of a boot fetch."""
    _uncounted[method, route, status].append(seconds)


async def count() -> None:
    """Brings the metrics up to date. It must run on the event loop, as `observe` does."""
    while _uncounted:
        (method, route, status), times = _uncounted.popitem()
        method = method if method in _METHODS else "other"
        _requests.labels(method, route, status).inc(len(times))
        durations = _durations.labels(method, route)
        for seconds in times:
            if seconds is not None:
                durations.observe(seconds)


def exposition() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    _forget_dead_workers(Path(os.environ[SHARED_FOLDER]))
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _forget_dead_workers(folder: Path) -> None:
    for file in folder.glob("gauge_live*.db"):
        pid = int(re.findall("[0-9]+", file.name)[-1])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
