"""Rules on the roles that tf.distribute's strategies allow."""

from clusterbook.definition.rules.cluster import Cluster
from clusterbook.findings import Report
from clusterbook.text import index_ranges, quote
from clusterbook.wire.addresses import has_replicas

_ROLES = ("chief", "worker", "ps", "evaluator")


def allowed_roles(cluster: Cluster, report: Report) -> None:
    for job in cluster.jobs:
        if job.name not in _ROLES:
            hint = (
                ' "master" is now called "chief".' if job.name == "master" else report.hint(job.name, _ROLES)
            )
            report.error(
                "strategy_role",
                f"{job.pointer}/name",
                f"The {cluster.strategy} strategy refuses the job {quote(job.name)}.{hint} "
                "Use chief, worker, ps or evaluator.",
            )
        elif job.name in ("chief", "evaluator") and (len(job.tasks) > 1 or job.takes_rest):
            size = "takes the rest of a launch's" if job.takes_rest else f"has {len(job.tasks):,}"
            report.error(
                "strategy_single",
                f"{job.pointer}/tasks",
                f"Job {quote(job.name)} {size} tasks, but a strategy allows one. Make the others workers.",
            )
        elif job.name == "ps" and job.tasks and cluster.strategy == "multi_worker":
            report.error(
                "strategy_unused",
                f"{job.pointer}/name",
                'The multi_worker strategy has no use for the job "ps", and a launch with one hangs. '
                "Remove it, or choose parameter_server.",
            )


def needed_roles(cluster: Cluster, report: Report) -> None:
    if cluster.strategy == "parameter_server":
        needed = ["ps", "worker"]
    else:  # A chief leads the collectives if the job is there at all, even empty.
        needed = ["chief" if "chief" in cluster.by_name else "worker"]
    for role in needed:
        if not cluster.size_of(role):
            report.error(
                "strategy_missing",
                "/cluster",
                f'The {cluster.strategy} strategy needs a "{role}" task. Add one.',
            )


def dense_indices(cluster: Cluster, report: Report) -> None:
    for job in cluster.jobs:
        if job.tasks and job.last_index >= len(job.tasks):
            gap = next(index for index in range(len(job.tasks)) if index not in job.tasks)
            report.error(
                "strategy_sparse",
                f"{job.pointer}/tasks",
                f"A strategy counts tasks from 0 without gaps, but job {quote(job.name)} has "
                f"{index_ranges(list(job.tasks))}. Give index {gap} to a spare host or to the last task, "
                "so that the others keep theirs.",
            )


def no_replicas(cluster: Cluster, report: Report) -> None:
    for job in cluster.jobs:
        for index, address in job.tasks.items():
            if has_replicas(address):
                report.error(
                    "strategy_replicas",
                    job.at(index),
                    f"{job.task(index)}: {quote(address)} lists replicas of one task, "
                    "which no strategy can start. "
                    "Make each address a task of its own.",
                )
