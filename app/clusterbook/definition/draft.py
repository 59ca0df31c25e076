"""Turns what was read into what is stored: tidied, checked, and in canonical bytes."""

from copy import deepcopy
from dataclasses import dataclass
from operator import attrgetter

from clusterbook.api_types.common import Finding, Strategy
from clusterbook.definition import rules
from clusterbook.definition.imported import Imported
from clusterbook.definition.rules.cluster import Cluster
from clusterbook.definition.rules.options import rpc_options
from clusterbook.findings import Report
from clusterbook.wire.addresses import (
    host_and_port,
    join_replicas,
    open_address,
    replica_count,
    split_replicas,
)
from clusterbook.wire.canonical import canonical
from clusterbook.wire.limits import check_size, check_task_count
from clusterbook.wire.schema import Message, new


@dataclass(frozen=True)
class Draft:
    message: Message
    body: bytes
    findings: list[Finding]  # They point into the input.
    stored_findings: list[Finding]  # They point into `message`, whose jobs may be in another order.


def prepare(
    imported: Imported,
    strategy: Strategy | None = None,
    previous: Message | None = None,
    profile: Message | None = None,
) -> Draft:
    """Raises Invalid, with every finding, unless the input can be saved over `previous`."""
    report = deepcopy(imported.report)
    strategy = strategy or imported.strategy or "server"
    message = new(imported.message.DESCRIPTOR.name)
    if imported.topology_only and previous is not None:
        message.CopyFrom(previous)
        message.ClearField("cluster")
    message.MergeFrom(imported.message)

    if message.DESCRIPTOR.name == "RPCOptions":
        _tidy_options(message)
        rpc_options(message, report)
        report.raise_errors()
        return Draft(message, canonical(message), report.findings, report.findings)

    if profile is not None:
        message.default_session_config.rpc_options.CopyFrom(profile)
        message.default_session_config.rpc_options.SetInParent()
    _tidy(message)
    if not imported.topology_only:
        _drop_own_port(message)
    cluster = Cluster(message, strategy)
    rules.check(cluster, report)
    report.raise_errors()

    for own_field in ("job_name", "task_index", "replica"):
        message.ClearField(own_field)
    for jobs in (message.cluster.job, message.cluster_device_filters.jobs):
        if len(jobs) > 1:
            jobs.sort(key=attrgetter("name"))
    body = canonical(message)
    check_size(len(body))
    stored = Report()
    if report.findings:
        was_sorted = [job.name for job in cluster.jobs] == [job.name for job in message.cluster.job]
        rules.check(cluster if was_sorted else Cluster(message, strategy), stored)
    return Draft(message, body, report.findings, stored.findings)


def _tidy(server_def: Message) -> None:
    server_def.protocol = server_def.protocol.strip().lower() or "grpc"
    _tidy_options(server_def.default_session_config.rpc_options)
    addresses = 0
    for job in server_def.cluster.job:
        joined = join_replicas(job.tasks.values())  # One text is much quicker to search than each task's.
        addresses += replica_count(joined) if job.tasks else 0
        check_task_count(addresses)
        if " " in joined or not joined.isprintable():
            for index in list(job.tasks):
                job.tasks[index] = join_replicas(map(str.strip, split_replicas(job.tasks[index])))


def _tidy_options(options: Message) -> None:
    if options.compression_algorithm:  # Setting it otherwise would make an absent message present.
        options.compression_algorithm = options.compression_algorithm.strip().lower()


def _drop_own_port(server_def: Message) -> None:
    """Clears a `port` that only repeats the named task's own. Stored, it would apply to every task."""
    for job in server_def.cluster.job:
        if job.name == server_def.job_name and server_def.task_index in job.tasks:
            replicas = split_replicas(job.tasks[server_def.task_index])
            # The rules report a replica that is not there.
            if (
                0 <= server_def.replica < len(replicas)
                and _port_of(replicas[server_def.replica]) == server_def.port
            ):
                server_def.port = 0


def _port_of(address: str) -> int | None:
    if found := open_address(address):
        return found.port
    try:
        return host_and_port(address)[1]
    except ValueError:  # The rules report it.
        return None
