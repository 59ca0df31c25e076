"""The rules. An error is what can never work, and a warning what works but is probably not meant.

To add one, write a function of a Cluster and a Report, list it here, and give its code in docs/findings.md.
"""

from clusterbook.definition.rules import addresses, filters, options, strategy, topology
from clusterbook.definition.rules.cluster import Cluster
from clusterbook.findings import Report

_RULES = (
    topology.job_names,
    topology.job_name_lengths,
    topology.indices,
    addresses.well_formed,
    addresses.duplicates,
    addresses.rest_comes_last,
    addresses.ports,
    addresses.local_hosts,
    topology.protocol,
    addresses.port_field,
    filters.filter_syntax,
    options.threads,
    options.thread_pools,
    options.visible_devices,
    options.device_counts,
    options.negative_values,
    options.memory_fraction,
    options.finite_numbers,
    options.transport,
)
_STRATEGY_RULES = (strategy.allowed_roles, strategy.no_replicas)

# These report what is missing. They are skipped if part of the cluster could not be read, since they
# would report that part as missing too.
_ABSENCE_RULES = (
    topology.has_tasks,
    topology.own_task,
    filters.filter_owners,
    filters.filter_targets,
    filters.group_leader,
)
_STRATEGY_ABSENCE_RULES = (strategy.needed_roles, strategy.dense_indices)


def check(cluster: Cluster, report: Report) -> None:
    has_strategy = cluster.strategy != "server"
    rules = [*_RULES, *(_STRATEGY_RULES if has_strategy else ())]
    read_in_part = any(
        not cluster.jobs or error["pointer"].startswith("/cluster/") for error in report.errors
    )
    if not read_in_part:
        rules += [*_ABSENCE_RULES, *(_STRATEGY_ABSENCE_RULES if has_strategy else ())]
    for rule in rules:
        rule(cluster, report)
