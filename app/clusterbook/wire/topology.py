"""A cluster's jobs and tasks as plain values."""

from typing import Any, TypeAlias

from clusterbook.findings import refusal
from clusterbook.text import quote
from clusterbook.wire.schema import Message, sorted_map

Tasks: TypeAlias = dict[int, str]
Topology: TypeAlias = dict[str, Tasks]
RankOrder: TypeAlias = tuple[str, ...]

# These jobs take the first ranks, and the others follow by name. "master" is Kubeflow's word for a chief.
RANK_ORDER: RankOrder = ("chief", "master", "worker", "ps")
# A launch that release 0.1.0 pinned keeps this order, or its tasks would change places when they restart.
RANK_ORDER_OF_0_1: RankOrder = ("chief", "worker", "ps")


def rank_key(job: str, order: RankOrder = RANK_ORDER) -> tuple[int, str]:
    """Sorts job names into rank order."""
    return order.index(job) if job in order else len(order), job


def topology(server_def: Message, order: RankOrder = RANK_ORDER) -> Topology:
    """Jobs in rank order, each with its tasks by index."""
    jobs = sorted(server_def.cluster.job, key=lambda job: rank_key(job.name, order))
    return {job.name: sorted_map(job.tasks) for job in jobs}


def add_job(server_def: Message, name: str, tasks: Tasks) -> None:
    target = server_def.cluster.job.add(name=name).tasks
    for index, address in tasks.items():
        target[index] = address


def task_count(server_def: Message) -> int:
    return sum(len(job.tasks) for job in server_def.cluster.job)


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
