"""Lays out the topology: a tile for each host of a small job, and a grid of binned hosts for a large one."""

import textwrap
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil

from clusterbook.text import plural
from clusterbook.wire.addresses import host_and_port, is_open, takes_rest
from clusterbook.wire.topology import Tasks, Topology

# These bound the size of the page, whatever the size of the cluster.
_MOST_JOBS = 16
_MARKS_IN_ALL = 750
_MOST_CELLS = 500
_MOST_TILES = 48
_MOST_ON_A_TILE = 8
_LETTERS_ON_A_TILE = 20


@dataclass(frozen=True)
class Mark:
    """A task on a tile, or a run of hosts in a grid."""

    index: int  # The task that it links to: its first flagged one, if any.
    start: int  # The index of its first task.
    title: str
    flagged: int  # How many of its tasks are pointed out.
    is_open: bool
    takes_rest: bool


@dataclass(frozen=True)
class Tile:
    host: str | None  # None where the launch gives the host.
    caption: list[str]  # A line or more.
    marks: list[Mark]


@dataclass(frozen=True)
class JobPicture:
    name: str
    description: str
    flagged: int
    tiles: list[Tile]
    cells: list[Mark]


def draw(jobs: Topology, flagged: Collection[str]) -> list[JobPicture]:
    """`flagged` names tasks to point out, like "worker/3"."""
    shown = dict(islice(jobs.items(), _MOST_JOBS))
    budget = _MARKS_IN_ALL // max(len(shown), 1)
    return [
        _Job(name, tasks, {index for index in tasks if f"{name}/{index}" in flagged}).draw(budget)
        for name, tasks in shown.items()
    ]


class _Job:
    def __init__(self, name: str, tasks: Tasks, flagged: set[int]) -> None:
        self.name, self.tasks, self.flagged = name, tasks, flagged
        self.by_host: dict[str, list[int]] = defaultdict(list)
        self.open: list[int] = []
        for index, address in tasks.items():
            if is_open(address):
                self.open.append(index)
            else:
                self.by_host[host_and_port(address)[0]].append(index)

    def draw(self, budget: int) -> JobPicture:
        """With at most `budget` marks. An open task is drawn as if it had a host to itself."""
        on_each_host = [*self.by_host.values(), *([index] for index in self.open)]
        few_hosts = len(on_each_host) <= min(_MOST_TILES, budget // 4)
        crowded = any(len(indices) > _MOST_ON_A_TILE for indices in on_each_host)
        if few_hosts and not crowded and len(self.tasks) <= budget:
            return JobPicture(self.name, self._description(), len(self.flagged), self._tiles(), [])
        # A few crowded hosts would make only a few cells, so there each cell counts tasks instead.
        if len(self.by_host) > _MOST_TILES:
            noun, units = "host", on_each_host
        else:
            noun, units = "task", [[index] for index in chain(*on_each_host)]
        step = ceil(len(units) / min(_MOST_CELLS, budget))
        cells = [self._mark(list(chain(*units[at : at + step]))) for at in range(0, len(units), step)]
        description = f"{self._description()} · {plural(step, noun)} to a square"
        return JobPicture(self.name, description, len(self.flagged), [], cells)

    def _description(self) -> str:
        parts = []
        if self.by_host or not self.open:
            fixed = len(self.tasks) - len(self.open)
            parts.append(f"{plural(fixed, 'task')} on {plural(len(self.by_host), 'host')}")
        if self.open:
            more = " or more" if takes_rest(self.tasks[self.open[-1]]) else ""
            parts.append(f"{plural(len(self.open), 'task')}{more} from the launch")
        return ", and ".join(parts)

    def _tiles(self) -> list[Tile]:
        captions = _captions(list(self.by_host))
        tiles = [
            Tile(host, captions[host], [self._mark([index]) for index in indices])
            for host, indices in self.by_host.items()
        ]
        for index in self.open:
            caption = "the rest" if takes_rest(self.tasks[index]) else "from the launch"
            tiles.append(Tile(None, [caption], [self._mark([index])]))
        return sorted(tiles, key=lambda tile: tile.marks[0].start)

    def _mark(self, indices: list[int]) -> Mark:
        first, last = indices[0], indices[-1]
        title = f"{self.name[:24]}/{first}: {_shortened(self.tasks[first])}"
        if first != last:
            title += f" to {last}: {_shortened(self.tasks[last])}"
        marked = [index for index in indices if index in self.flagged]
        address = self.tasks[last]
        return Mark((marked or indices)[0], first, title, len(marked), is_open(address), takes_rest(address))


def _shortened(address: str) -> str:
    """For the hundreds of tooltips in a grid. A host's number is at the end of its first label."""
    if len(address) <= 44:
        return address
    first_label = address.partition(".")[0]
    return f"{first_label}…" if len(first_label) <= 44 else f"…{first_label[-43:]}…"


def _captions(hosts: list[str]) -> dict[str, list[str]]:
    """Each host's name in lines that fit a tile. Long names lose their domain, if all have the same one."""
    names = {host: host for host in hosts}
    domains = {host.partition(".")[2] for host in hosts}
    if len(domains) == 1 and "" not in domains and max(map(len, hosts)) > _LETTERS_ON_A_TILE:
        names = {host: host.partition(".")[0] + "…" for host in hosts}
    return {host: textwrap.wrap(name, _LETTERS_ON_A_TILE) for host, name in names.items()}
