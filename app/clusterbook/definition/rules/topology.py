"""Rules on jobs, tasks, addresses, the protocol and the port."""

import re
from collections.abc import Iterator

from clusterbook.definition.address import LOOPBACK
from clusterbook.definition.rules.cluster import Cluster, Endpoint, Job
from clusterbook.findings import Report
from clusterbook.text import did_you_mean, index_ranges, listing, plural, quote

JOB_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_LONGEST_JOB_NAME = 512
_EPHEMERAL_PORTS = range(32768, 61000)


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


def addresses(cluster: Cluster, report: Report) -> None:
    for job, index, (code, message) in cluster.bad_addresses:
        report.error(code, job.at(index), f"{job.task(index)}: {message}")


def duplicates(cluster: Cluster, report: Report) -> None:
    first_at: dict[tuple[str, int], Endpoint] = {}
    for endpoint in cluster.endpoints:
        job, index, address, place = endpoint
        first = first_at.setdefault(place, endpoint)
        if first is not endpoint and place[1]:
            spelling = "" if first[2] == address else f", {quote(first[2])}"
            report.error(
                "address_duplicate",
                job.at(index),
                f"{job.task(index)}: {quote(address)} is also the address of "
                f"{first[0].task(first[1])}{spelling}. "
                "Only one can listen there, so change a host or a port.",
            )


def address_ports(cluster: Cluster, report: Report) -> None:
    for job, index, address, (_, port) in cluster.endpoints:
        if port == 0:
            report.add(
                "warning" if len(cluster.endpoints) == 1 else "error",
                "port_zero",
                job.at(index),
                f"{job.task(index)}: port 0 in {quote(address)} picks a random port, which no peer can dial. "
                "Give a fixed port, such as 2222.",
            )
        elif port in _EPHEMERAL_PORTS:
            report.warning(
                "port_ephemeral",
                job.at(index),
                f"{job.task(index)}: {quote(address)} is in Linux's ephemeral ports (32768 to 60999), "
                "so binding it fails now and then. Use a port outside them.",
            )


def local_hosts(cluster: Cluster, report: Report) -> None:
    local = [endpoint for endpoint in cluster.endpoints if endpoint[3][0] == LOOPBACK]
    for job, index, address, _ in local:
        if address.startswith(("0.0.0.0:", "[::]:")):
            report.warning(
                "address_wildcard",
                job.at(index),
                f"{job.task(index)}: peers dial this address, and {quote(address)} leads each to its own "
                "machine. Use the host's name: a server listens on every interface anyway.",
            )
        elif len(local) < len(cluster.endpoints):
            report.warning(
                "loopback_mixed",
                job.at(index),
                f"{job.task(index)}: other machines would dial themselves at {quote(address)}. "
                "Use a host name that they can reach.",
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


def port(cluster: Cluster, report: Report) -> None:
    number = cluster.server_def.port
    if not 0 <= number <= 65535:
        report.error("port_range", "/port", f"{number} is not a port. Use 1 to 65535, or leave it out.")
    elif number and (other := next(_dialled_elsewhere(cluster, number), None)):
        report.warning(
            "port_override",
            "/port",
            f"Every task would listen on port {number}, "
            f"while its peers dial addresses such as {quote(other)}. "
            "Leave the port out, unless a forwarder joins the two.",
        )


def _dialled_elsewhere(cluster: Cluster, listening: int) -> Iterator[str]:
    return (address for _, _, address, (_, dialled) in cluster.endpoints if dialled != listening)


def own_task(cluster: Cluster, report: Report) -> None:
    """The task that an input names, though that is not stored."""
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
    if index not in job.tasks:
        report.error(
            "own_task_unknown",
            "/task_index",
            f"Job {quote(job.name)} has no task {index}. Add it, or use one of: "
            f"{index_ranges(list(job.tasks))}.",
        )
    elif not 0 <= replica < (count := job.tasks[index].count(",") + 1):
        report.error(
            "own_replica_unknown",
            "/replica",
            f"{job.task(index)} has no replica {replica}: it lists {plural(count, 'replica')}, "
            "numbered from 0.",
        )
