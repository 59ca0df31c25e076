"""A job whose addresses all come from the launch, which the editor shows as a count and a port."""

from typing import NamedTuple

from clusterbook.wire.addresses import OpenAddress, open_address
from clusterbook.wire.topology import Tasks


class OpenJob(NamedTuple):
    size: int  # With `takes_rest`, the least that it has.
    port: int | None
    takes_rest: bool

    def tasks(self) -> Tasks:
        tasks = dict.fromkeys(range(self.size), str(OpenAddress(self.port)))
        tasks[self.size - 1] = str(OpenAddress(self.port, self.takes_rest))
        return tasks


def open_job(tasks: Tasks) -> OpenJob | None:
    """None if a count and a port cannot say it, as with a fixed address, a gap or two ports."""
    last = open_address(tasks.get(len(tasks) - 1, ""))
    if last is None:
        return None
    job = OpenJob(len(tasks), last.port, last.takes_rest)
    return job if job.tasks() == tasks else None
