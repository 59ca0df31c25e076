"""Lays out the topology: a tile for each host of a small job, and a grid of binned hosts for a large one."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from clusterbook.text import plural
from clusterbook.wire.topology import Tasks, Topology, host_and_port

# These bound the size of the page, whatever the size of the cluster.
_MOST_JOBS = 16
_MARKS_IN_ALL = 750
_MOST_CELLS = 500
_MOST_TILES = 48
_MOST_ON_A_TILE = 8


@dataclass(frozen=True)
class Mark:
    """A task on a tile, or a run of hosts in a grid."""

    index: int  # The task that it links to: its first flagged one, if any.
    start: int
    title: str
    flagged: int


@dataclass(frozen=True)
class JobPicture:
    name: str
    task_count: int
    host_count: int
    flagged: int
    tiles: dict[str, list[Mark]]
    cells: list[Mark]
    cell_holds: str


def draw(jobs: Topology, flagged: Collection[str]) -> list[JobPicture]:
    """`flagged` names tasks to point out, like "worker/3"."""
    shown = dict(islice(jobs.items(), _MOST_JOBS))
    budget = _MARKS_IN_ALL // max(len(shown), 1)
    return [
        _job(name, tasks, {index for index in tasks if f"{name}/{index}" in flagged}, budget)
        for name, tasks in shown.items()
    ]


def _job(name: str, tasks: Tasks, flagged: set[int], budget: int) -> JobPicture:
    by_host: dict[str, list[int]] = defaultdict(list)
    for index, address in tasks.items():
        by_host[host_and_port(address)[0]].append(index)

    def mark(indices: list[int]) -> Mark:
        first, last = indices[0], indices[-1]
        title = f"{name[:24]}/{first}: {tasks[first][:44]}"
        if first != last:
            title += f" to {last}: {tasks[last][:44]}"
        marked = [index for index in indices if index in flagged]
        return Mark((marked or indices)[0], first, title, len(marked))

    counts = (name, len(tasks), len(by_host), len(flagged))
    busiest = max(map(len, by_host.values()), default=0)
    if len(by_host) <= min(_MOST_TILES, budget // 4) and busiest <= _MOST_ON_A_TILE and len(tasks) <= budget:
        tiles = {host: [mark([index]) for index in indices] for host, indices in by_host.items()}
        return JobPicture(*counts, tiles, [], "")
    # A few crowded hosts would make only a few cells, so there each cell counts tasks instead.
    noun = "host" if len(by_host) > _MOST_TILES else "task"
    units = list(by_host.values()) if noun == "host" else [[i] for on in by_host.values() for i in on]
    step = -(-len(units) // min(_MOST_CELLS, budget))
    bins = ([index for unit in units[at : at + step] for index in unit] for at in range(0, len(units), step))
    return JobPicture(*counts, {}, list(map(mark, bins)), plural(step, noun))
