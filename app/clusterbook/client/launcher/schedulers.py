"""What Open MPI, Slurm, Kubernetes and Kubeflow tell a process about itself."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from clusterbook import launch_ids
from clusterbook.client.launcher.variables import number, numbers, text

_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # Slurm numbers a batch script and an interactive shell from here.


class Position(NamedTuple):
    """One process among several."""

    number: int
    among: int | None = None


@dataclass(frozen=True)
class Scheduled:
    overall: Position | None = None  # Among all that one srun or mpirun started.
    in_part: Position | None = None  # Among those with the same command, as in `mpirun A : B`.
    on_machine: Position | None = None
    job: str | None = None
    launch: str | None = None
    step_launch: str | None = None  # Replaces `launch` when one Slurm step holds the whole cluster.
    is_array_element: bool = False
    is_batch_script: bool = False
    why_no_position: str = ""


def scheduled() -> Scheduled:
    # Open MPI comes first: inside an allocation, its ranks inherit the SLURM_PROCID of mpirun or its daemon.
    return _open_mpi() or _slurm() or _indexed_job() or _kubeflow() or Scheduled()


def _open_mpi() -> Scheduled | None:
    overall = _position("OMPI_COMM_WORLD_RANK", number("OMPI_COMM_WORLD_SIZE"))
    if not overall:
        return None
    on_machine = _position("OMPI_COMM_WORLD_LOCAL_RANK", number("OMPI_COMM_WORLD_LOCAL_SIZE"))
    # The namespace recurs: it is a short number, or in Open MPI 5 a host and a process id. This key is
    # random, where there is one, and so is the port of the daemon that the ranks of one machine share.
    salt = text("OMPI_MCA_orte_precondition_transports")
    if not salt and on_machine and on_machine.among == overall.among:
        salt = text("PMIX_SERVER_URI4")
    namespace = text("PMIX_NAMESPACE")
    return Scheduled(
        overall,
        _in_part(overall, numbers("OMPI_APP_CTX_NUM_PROCS")) or overall,
        on_machine,
        launch=launch_ids.fitted(f"mpi-{namespace}", salt or "") if namespace else None,
    )


def _slurm() -> Scheduled | None:
    job_id, step = text("SLURM_JOB_ID"), number("SLURM_STEP_ID")
    overall = _position("SLURM_PROCID", number("SLURM_STEP_NUM_TASKS") or number("SLURM_NTASKS"))
    if not overall and not job_id:
        return None
    parts = ["slurm", text("SLURM_CLUSTER_NAME"), job_id, str(number("SLURM_RESTART_COUNT") or 0)]
    launch = launch_ids.fitted("-".join(filter(None, parts))) if job_id else None
    found = Scheduled(launch=launch, is_array_element=bool(text("SLURM_ARRAY_TASK_ID")))
    is_in_step = step is not None and step < _FIRST_SPECIAL_STEP
    if not overall or (overall.number == 0 and not is_in_step):  # A batch script has SLURM_PROCID=0.
        return replace(
            found,
            is_batch_script=True,
            why_no_position="This is in a Slurm job, but srun did not start it. To start every task, put "
            "srun in front of the command.",
        )
    in_part = _in_heterogeneous_step(overall) if text("SLURM_HET_SIZE") else overall
    return replace(
        found,
        overall=overall,
        in_part=in_part,
        on_machine=_position("SLURM_LOCALID", len(numbers("SLURM_GTIDS")) or None),
        step_launch=f"{launch}.{step}" if launch and is_in_step else None,
        why_no_position="Slurm counts ranks across all the parts of this heterogeneous step, and does not "
        "say where each part begins. Start it from sbatch with --ntasks for each part, or leave --job out.",
    )


def _in_heterogeneous_step(overall: Position) -> Position | None:
    """`srun A : B` counts ranks across its parts, and `srun --het-group=1` counts from 0."""
    groups = range(min(number("SLURM_HET_SIZE") or 0, 128))
    sizes = [number(f"SLURM_NTASKS_HET_GROUP_{group}") or 0 for group in groups]
    if in_part := _in_part(overall, sizes):
        return in_part
    node_lists = [text(f"SLURM_JOB_NODELIST_HET_GROUP_{group}") for group in groups]
    is_one_group = (
        text("SLURM_STEP_NODELIST") in node_lists
        or number("SLURM_STEP_NUM_NODES") == 1
        or (overall.among or 0) <= max(sizes, default=0)
    )
    return overall if is_one_group else None


def _in_part(overall: Position, sizes: list[int]) -> Position | None:
    """None unless parts of those sizes make up the whole."""
    rank = overall.number
    if all(sizes) and sum(sizes) == overall.among:
        for size in sizes:
            if rank < size:
                return Position(rank, size)
            rank -= size
    return None


def _indexed_job() -> Scheduled | None:
    position = _position("JOB_COMPLETION_INDEX", None)
    return position and Scheduled(position, position)


def _kubeflow() -> Scheduled | None:
    """A TFJob's pod has its identity in TF_CONFIG. The addresses there are not used."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        config = json.loads(text("TF_CONFIG") or "")
        job, index = str(config["task"]["type"]), int(config["task"].get("index", 0))
        return Scheduled(
            job=job, in_part=Position(index, len(config.get("cluster", {}).get(job, ())) or None)
        )
    return None


def _position(variable: str, among: int | None) -> Position | None:
    found = number(variable)
    return None if found is None else Position(found, among)
