"""Rules on device filters, the cluster's and the session's."""

import re
from collections.abc import Iterator

from clusterbook.definition.rules.cluster import Cluster
from clusterbook.definition.rules.topology import JOB_NAME
from clusterbook.findings import Report
from clusterbook.text import quote
from clusterbook.wire.schema import sorted_map

# As DeviceNameUtils::ParseFullName reads a name: these parts in any order, any of them a star.
_NUMBER = r"[0-9]{1,18}+"
_DEVICE_NAME = re.compile(
    rf"/|(?:/job:(?:\*|(?P<job>{JOB_NAME}))|/replica:(?:\*|{_NUMBER})|/task:(?:\*|(?P<task>{_NUMBER}))"
    rf"|/device:(?:\*|(?P<type>{JOB_NAME}))(?::(?:\*|{_NUMBER}))?|/(?:cpu|CPU|gpu|GPU):(?:\*|{_NUMBER})){{0,16}}"
)


def _filters(cluster: Cluster) -> Iterator[tuple[str, str]]:
    for position, text in enumerate(cluster.server_def.default_session_config.device_filters):
        yield f"/default_session_config/device_filters/{position}", text
    for number, job in enumerate(cluster.server_def.cluster_device_filters.jobs):
        for index, task in sorted_map(job.tasks).items():
            for position, text in enumerate(task.device_filters):
                yield f"/cluster_device_filters/jobs/{number}/tasks/{index}/device_filters/{position}", text


def filter_syntax(cluster: Cluster, report: Report) -> None:
    for pointer, text in _filters(cluster):
        if not _DEVICE_NAME.fullmatch(text):
            report.error(
                "filter_syntax",
                pointer,
                f"The filter {quote(text)} is not a device name. "
                'Write it like "/job:ps" or "/job:worker/task:0".',
            )


def filter_targets(cluster: Cluster, report: Report) -> None:
    for pointer, text in _filters(cluster):
        if reason := _why_no_device(cluster, text):
            report.warning(
                "filter_matches_nothing", pointer, f"The filter {quote(text)} matches nothing: {reason}"
            )


def group_leader(cluster: Cluster, report: Report) -> None:
    leader = cluster.server_def.default_session_config.experimental.collective_group_leader
    reason = _why_no_device(cluster, leader) if _DEVICE_NAME.fullmatch(leader) else "it is not a device name."
    if reason:
        report.warning(
            "leader_unknown",
            "/default_session_config/experimental/collective_group_leader",
            f"Collectives would wait for {quote(leader)}, "
            f'but {reason} Name a task like "/job:worker/replica:0/task:0".',
        )


def _why_no_device(cluster: Cluster, text: str) -> str | None:
    name = _DEVICE_NAME.fullmatch(text)
    if not name:
        return None
    job, task, device_type = name.group("job", "task", "type")
    if job and job not in cluster.by_name:
        return f"the cluster has no job {quote(job)}. Correct it or remove it."
    if job and task and not cluster.by_name[job].may_have(int(task)):
        return f"job {quote(job)} has no task {task}. Correct it or remove it."
    if device_type and device_type != device_type.upper():
        return f"device types are in upper case. Write {quote(device_type.upper())}."
    return None


def filter_owners(cluster: Cluster, report: Report) -> None:
    seen: set[str] = set()
    for number, job in enumerate(cluster.server_def.cluster_device_filters.jobs):
        pointer, name = f"/cluster_device_filters/jobs/{number}", quote(job.name)
        owner = cluster.by_name.get(job.name)
        if owner is None:
            hint = report.hint(job.name, cluster.by_name)
            report.warning(
                "filter_unused",
                f"{pointer}/name",
                f"The cluster has no job {name}, so its filters are ignored.{hint} Correct or remove them.",
            )
        elif job.name in seen:
            report.warning(
                "filter_duplicate", f"{pointer}/name", f"Filters for job {name} are listed twice. Merge them."
            )
        seen.add(job.name)
        for index in sorted(job.tasks):
            if index < 0:
                report.error(
                    "index_negative",
                    f"{pointer}/tasks/{index}",
                    f"TensorFlow fails on filters for task {index} of job {name}. Use an index of 0 or more.",
                )
            elif owner and not owner.may_have(index):
                report.warning(
                    "filter_unused",
                    f"{pointer}/tasks/{index}",
                    f"Job {name} has no task {index}, so its filters are ignored. Correct or remove them.",
                )
