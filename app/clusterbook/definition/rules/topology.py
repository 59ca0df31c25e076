"""Rules on jobs, their tasks and the protocol."""

import re

from clusterbook.definition.rules.cluster import Cluster, Job
from clusterbook.findings import Report
from clusterbook.text import did_you_mean, index_ranges, listing, plural, quote
from clusterbook.wire.addresses import replica_count

JOB_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_LONGEST_JOB_NAME = 512


def job_names(cluster: Cluster, report: Report) -> None:
    for job in cluster.jobs:
        if not re.fullmatch(JOB_NAME, job.name):
            report.error(
                "job_name",
                f"{job.pointer}/name",
                f"TensorFlow aborts on the job name {quote(job.name)}. "
                "Start with a letter, and use only ASCII letters, digits and underscores.",
            )
        elif cluster.by_name[job.name] is not job:
            report.error(
                "job_duplicate",
                f"{job.pointer}/name",
                f"Two jobs are named {quote(job.name)}. Merge or rename them.",
            )


def job_name_lengths(cluster: Cluster, report: Report) -> None:
    """TensorFlow has no limit, but a diff or a board spells the name out for each of the job's tasks."""
    server_def = cluster.server_def
    for pointer, jobs in (
        ("/cluster/job", server_def.cluster.job),
        ("/cluster_device_filters/jobs", server_def.cluster_device_filters.jobs),
    ):
        for position, job in enumerate(jobs):
            if len(job.name) > _LONGEST_JOB_NAME:
                report.error(
                    "job_name_long",
                    f"{pointer}/{position}/name",
                    f"The job name {quote(job.name)} is past the limit of {_LONGEST_JOB_NAME:,} characters. "
                    "Shorten it.",
                )


def has_tasks(cluster: Cluster, report: Report) -> None:
    if not any(job.tasks for job in cluster.jobs):
        report.error("no_tasks", "/cluster", "The cluster has no tasks. Add a job with at least one address.")
        return
    for job in cluster.jobs:
        if not job.tasks:
            report.warning(
                "job_empty",
                f"{job.pointer}/tasks",
                f"Job {quote(job.name)} has no tasks. Add some, or remove it.",
            )


def indices(cluster: Cluster, report: Report) -> None:
    for job in cluster.jobs:
        for index in job.tasks:
            if index >= 0:
                break
            report.error(
                "index_negative",
                job.at(index),
                f"{job.task(index)}: TensorFlow aborts on a negative index. Use 0 or more.",
            )


def protocol(cluster: Cluster, report: Report) -> None:
    name = cluster.server_def.protocol
    if re.fullmatch(r"grpc\+[a-z0-9_+-]+", name):
        report.warning(
            "protocol_custom",
            "/protocol",
            f'{quote(name)} needs a custom TensorFlow build. Stock builds have only "grpc".',
        )
    elif name != "grpc":
        report.error(
            "protocol_unknown", "/protocol", f'TensorFlow has no protocol {quote(name)}. Use "grpc".'
        )


def own_task(cluster: Cluster, report: Report) -> None:
    """Checks the task that an input says it is for, although the stored version names none."""
    server_def = cluster.server_def
    name, index = server_def.job_name, server_def.task_index
    if not name:
        for field in ("task_index", "replica"):
            if value := getattr(server_def, field):
                report.warning(
                    "not_saved", f"/{field}", f"{field} {value} means nothing without a job_name. Remove it."
                )
    elif name not in cluster.by_name:
        report.error(
            "own_job_unknown",
            "/job_name",
            f"This task's job, {quote(name)}, is not in the cluster.{did_you_mean(name, cluster.by_name)} "
            f"Add it, or use one of: {listing(cluster.by_name)}.",
        )
    else:
        _own_index_and_replica(cluster.by_name[name], index, server_def.replica, report)


def _own_index_and_replica(job: Job, index: int, replica: int, report: Report) -> None:
    replicas = replica_count(job.tasks.get(index, ""))
    if not job.may_have(index):
        report.error(
            "own_task_unknown",
            "/task_index",
            f"Job {quote(job.name)} has no task {index}. Add it, or use one of: "
            f"{index_ranges(list(job.tasks))}.",
        )
    elif not 0 <= replica < replicas:
        report.error(
            "own_replica_unknown",
            "/replica",
            f"{job.task(index)} has no replica {replica}: it lists {plural(replicas, 'replica')}, "
            "numbered from 0.",
        )
