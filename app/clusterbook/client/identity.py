"""Which task of which launch this process is: from arguments, CLUSTERBOOK_* variables, or the scheduler."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from clusterbook import launch_ids
from clusterbook.errors import Invalid
from clusterbook.text import quote


@dataclass(frozen=True)
class Identity:
    """With no job, `index` is a flat rank. With no index, the task must be the only one that fits."""

    job: str | None
    index: int | None
    size: int | None  # How many tasks the scheduler started.
    replica: int
    launch: str | None
    ref: str

    @property
    def version(self) -> int | None:
        """The number that the ref spells, if it is one."""
        return _whole_number(self.ref)


class _Scheduled(NamedTuple):
    rank: int | None
    size: int | None = None
    launch: str | None = None


def identify(
    name: str,
    job: str | None,
    index: int | None,
    replica: int | None,
    launch: str | None,
    ref: str | int | None,
) -> Identity:
    if min(index or 0, replica or 0) < 0:
        raise Invalid("An index or a replica cannot be negative. They are numbered from 0.")
    if ref is None and launch is None and _text("CLUSTERBOOK_CLUSTER") == name:
        ref = _text("CLUSTERBOOK_VERSION")  # Inside `clusterbook run`, stay on the version that it chose.
    scheduled, size = _scheduled(), None
    job = job or _text("CLUSTERBOOK_JOB")
    if index is None:
        index = _number("CLUSTERBOOK_INDEX")
    if index is None:
        index, size = scheduled.rank, None if job else scheduled.size
    if replica is None:
        replica = _number("CLUSTERBOOK_REPLICA") or 0
    launch = launch or _text("CLUSTERBOOK_LAUNCH") or scheduled.launch
    return Identity(job, index, size, replica, launch, "latest" if ref is None else str(ref))


def _scheduled() -> _Scheduled:
    # Open MPI comes first: inside an allocation, its ranks inherit the SLURM_PROCID of mpirun or its daemon.
    if (rank := _number("OMPI_COMM_WORLD_RANK")) is not None:
        # Before Open MPI 5 the namespace is a short number that soon recurs, but this key is random.
        namespace, key = _text("PMIX_NAMESPACE"), _text("OMPI_MCA_orte_precondition_transports")
        launch = launch_ids.fitted(f"mpi-{namespace}", key or "") if namespace else None
        return _Scheduled(rank, _number("OMPI_COMM_WORLD_SIZE"), launch)
    rank, slurm_job = _number("SLURM_PROCID"), _text("SLURM_JOB_ID")
    if rank is not None or slurm_job:
        size = _number("SLURM_STEP_NUM_TASKS") or _number("SLURM_NTASKS")
        restarts = _number("SLURM_RESTART_COUNT") or 0
        return _Scheduled(
            rank, size, launch_ids.fitted(f"slurm-{slurm_job}-{restarts}") if slurm_job else None
        )
    return _Scheduled(_number("JOB_COMPLETION_INDEX"))


def _text(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def _number(variable: str) -> int | None:
    text = _text(variable)
    if text is None:
        return None
    number = _whole_number(text)
    if number is None:
        raise Invalid(f"{variable} is {quote(text)}. Set it to a whole number, 0 or more.")
    return number


def _whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None
