"""A cluster's seats. Each is the place of one process: a task, or one of a task's replicas."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from clusterbook.errors import Conflict, NotFound
from clusterbook.text import did_you_mean, index_ranges, listing, plural, quote
from clusterbook.wire.addresses import is_open, join_replicas, replica_count, split_replicas, takes_rest
from clusterbook.wire.limits import MAX_TASKS
from clusterbook.wire.topology import Tasks, Topology

EVALUATOR = "evaluator"


class Selector(NamedTuple):
    """Picks a seat: by job and index, or with no job by flat rank."""

    job: str | None
    number: int
    replica: int = 0
    size: int | None = None  # How many tasks the launcher started,
    job_size: int | None = None  # or how many of this job.


@dataclass(slots=True)
class Seat:
    job: str
    task_index: int
    replica: int
    rank: int
    addresses: str  # The task's as stored, with every replica's, and without a `+`.

    @property
    def name(self) -> str:
        return seat_name(self.job, self.task_index, self.replica)

    @property
    def address(self) -> str:
        return split_replicas(self.addresses)[self.replica]

    @property
    def is_awaited(self) -> bool:
        """An evaluator may start much later or never, so a roll call waits only if it needs its address."""
        return self.job != EVALUATOR or is_open(self.addresses)


def seat_name(job: str, index: int, replica: int = 0) -> str:
    return f"{job}/{index} replica {replica}" if replica else f"{job}/{index}"


class _Job:
    """In its methods, `added` is how many tasks a launch has beyond the cluster's stored ones."""

    def __init__(self, name: str, tasks: Tasks, stored_first_rank: int, follows_growing_job: bool) -> None:
        self.name = name
        self._stored_first_rank, self._follows_growing_job = stored_first_rank, follows_growing_job
        self.indices = array("i", tasks)
        self.addresses = list(tasks.values())
        self._last = len(tasks) - 1  # The last stored task's position.
        self.grows = bool(tasks) and takes_rest(self.addresses[-1])
        if self.grows:
            self.addresses[-1] = self.addresses[-1].removesuffix("+")
        # Worded now, in a thread, so that refusing a wrong index later costs nothing.
        self.index_ranges = index_ranges(list(tasks))

    def first_rank(self, added: int) -> int:
        return self._stored_first_rank + added if self._follows_growing_job else self._stored_first_rank

    def seat(self, position: int, replica: int, added: int) -> Seat:
        """A position past the stored tasks is one that the `+` adds."""
        stored = position if position <= self._last else self._last
        index = self.indices[stored] + position - stored
        return Seat(self.name, index, replica, self.first_rank(added) + position, self.addresses[stored])

    def position(self, index: int, added: int) -> int:
        if 0 <= index <= self._last and self.indices[index] == index:  # As in any job without gaps.
            return index
        position = bisect_left(self.indices, index)
        if position < len(self.indices) and self.indices[position] == index:
            return position
        if added and self.indices[-1] < index <= self.indices[-1] + added:
            return self._last + index - self.indices[-1]
        tasks = f"{self.index_ranges}, and the next {added:,}" if added else self.index_ranges
        raise NotFound(f"Job {quote(self.name)} has no task {index}. Its tasks are {tasks}.")


class Roster:
    """Where a job ends in `+`, the seats depend on a launch's `size`, which counts the tasks of all jobs."""

    def __init__(self, jobs: Topology) -> None:
        self._jobs: list[_Job] = []
        self.stored_size = 0
        self.growing_job: str | None = None
        for name, tasks in jobs.items():
            job = _Job(name, tasks, self.stored_size, follows_growing_job=self.growing_job is not None)
            self._jobs.append(job)
            self.stored_size += len(tasks)
            if job.grows:
                self.growing_job = name
        self._by_name = {job.name: job for job in self._jobs}

        addresses = [address for job in self._jobs for address in job.addresses]
        self.has_open_addresses = any(map(is_open, addresses))
        self._extra_replicas = replica_count(join_replicas(addresses)) - len(addresses) if addresses else 0
        evaluators = jobs.get(EVALUATOR, {}).values()
        self._not_awaited = sum(replica_count(address) for address in evaluators if not is_open(address))
        self.memory = sum(map(len, addresses)) + 70 * len(addresses) + 600 * len(jobs)

    def seat_count(self, size: int | None = None) -> int:
        return (size or self.stored_size) + self._extra_replicas

    def awaited_count(self, size: int | None) -> int:
        return self.seat_count(size) - self._not_awaited

    def size_for(self, selector: Selector) -> int | None:
        """The launch's size, or None if it is left open and the selector does not tell."""
        size = selector.size
        if selector.job is not None and selector.job_size is not None:
            job = self._job(selector.job)
            _check_count(selector.job_size, len(job.indices), job.grows, f"job {quote(job.name)}")
            if job.grows and size is None:
                size = self.stored_size - len(job.indices) + selector.job_size
        if size is None:
            return None if self.growing_job else self.stored_size
        _check_count(size, self.stored_size, self.growing_job is not None, "the cluster")
        return size

    def seat(self, selector: Selector) -> Seat:
        size = self.size_for(selector) or self.stored_size
        added = size - self.stored_size
        if selector.job is not None:
            job = self._job(selector.job)
            position = job.position(selector.number, added if job.grows else 0)
        elif 0 <= selector.number < size:
            job = self._jobs[
                bisect_right(self._jobs, selector.number, key=lambda job: job.first_rank(added)) - 1
            ]
            position = selector.number - job.first_rank(added)
        else:
            raise NotFound(f"There is no rank {selector.number}. The ranks are 0 to {size - 1}.")
        seat = job.seat(position, selector.replica, added)
        if seat.replica and seat.replica >= (count := replica_count(seat.addresses)):
            raise NotFound(
                f"{seat.job}/{seat.task_index} has no replica {seat.replica}. "
                f"It has {plural(count, 'replica')}, numbered from 0."
            )
        return seat

    def seats(self, size: int | None = None) -> Iterator[Seat]:
        """In rank order."""
        added = size - self.stored_size if size else 0
        for job in self._jobs:
            for position in range(len(job.indices) + (added if job.grows else 0)):
                first = job.seat(position, 0, added)
                yield first
                if self._extra_replicas:
                    for replica in range(1, replica_count(first.addresses)):
                        yield job.seat(position, replica, added)

    def filled(self, addresses: Mapping[str, str], size: int | None) -> Topology:
        """The jobs with each open address replaced by the one that `addresses` has for that seat's name."""
        jobs: Topology = {job.name: {} for job in self._jobs}
        for seat in self.seats(size):
            address = addresses[seat.name] if is_open(seat.addresses) else seat.addresses
            jobs[seat.job][seat.task_index] = address
        return jobs

    def _job(self, name: str) -> _Job:
        if name not in self._by_name:
            raise NotFound(
                f"There is no job {quote(name)}.{did_you_mean(name, self._by_name)} The jobs are "
                f"{listing(self._by_name)}."
            )
        return self._by_name[name]


def _check_count(started: int, stored: int, grows: bool, owner: str) -> None:
    if started == stored or (grows and stored < started <= MAX_TASKS):
        return
    if not grows:
        fault = f"has {stored:,}"
    else:
        fault = f"needs at least {stored:,}" if started < stored else f"may have at most {MAX_TASKS:,}"
    raise Conflict(
        f"The launcher started {plural(started, 'task')}, but {owner} {fault}. Change one to match the other."
    )
