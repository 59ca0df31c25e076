"""A cluster's jobs and tasks as plain values."""

from typing import Any, TypeAlias

from clusterbook.findings import refusal
from clusterbook.text import quote
from clusterbook.wire.schema import Message, sorted_map

Tasks: TypeAlias = dict[int, str]
Topology: TypeAlias = dict[str, Tasks]

_FIRST_RANKS = {"chief": 0, "worker": 1, "ps": 2}


def topology(server_def: Message) -> Topology:
    """Jobs in rank order (chief, worker, ps, then the rest by name), each with its tasks by index."""
    jobs = sorted(server_def.cluster.job, key=lambda job: (_FIRST_RANKS.get(job.name, 3), job.name))
    return {job.name: sorted_map(job.tasks) for job in jobs}


def add_job(server_def: Message, name: str, tasks: Tasks) -> None:
    target = server_def.cluster.job.add(name=name).tasks
    for index, address in tasks.items():
        target[index] = address


def task_count(server_def: Message) -> int:
    return sum(len(job.tasks) for job in server_def.cluster.job)


def host_and_port(address: str, replica: int = 0) -> tuple[str, int]:
    """Splits an address that has passed the rules."""
    host, _, port = address.split(",")[replica].rpartition(":")
    return host, int(port)


def tf_config(server_def: Message) -> dict[str, Any]:
    cluster: dict[str, Any] = {}
    for job in server_def.cluster.job:
        if job.name in cluster:
            raise refusal(
                "job_duplicate",
                "/cluster",
                f"TF_CONFIG cannot hold two jobs named {quote(job.name)}. Rename one.",
            )
        tasks = sorted_map(job.tasks)
        is_dense = list(tasks) == list(range(len(tasks)))
        cluster[job.name] = list(tasks.values()) if is_dense else {str(i): at for i, at in tasks.items()}
    config: dict[str, Any] = {"cluster": cluster}
    if server_def.job_name:
        config["task"] = {"type": server_def.job_name, "index": server_def.task_index}
    if server_def.protocol not in ("", "grpc"):
        config["rpc_layer"] = server_def.protocol
    return config
