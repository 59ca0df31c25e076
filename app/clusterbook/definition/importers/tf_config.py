"""TF_CONFIG and ClusterSpec dictionaries."""

import re
from typing import Any, Literal

from clusterbook.definition.names import ROLES
from clusterbook.findings import Report, child, refusal
from clusterbook.text import did_you_mean, quote
from clusterbook.wire.addresses import has_replicas, is_open
from clusterbook.wire.json_reader import spellings
from clusterbook.wire.json_scalars import BadValue, read_index, read_text, read_value, wrong_type
from clusterbook.wire.json_syntax import repeated_key
from clusterbook.wire.limits import check_task_count, check_value_count
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Tasks, add_job

_USUAL_KEYS = ("cluster", "task", "rpc_layer", "environment", "job", "model_dir")
_MEANINGFUL_KEYS = ("cluster", "task", "rpc_layer", "rpc_options", "session_config", "default_session_config")
_TASK_KEYS = ("type", "index", "trial", "cloud")
_ADDRESS = re.compile(r"[\w\[][\w.,:\[\]-]*:[0-9]++")
_MOST_KEYS = 10_000  # Each is compared with the meaningful ones, which is slow.


def shape_of(value: object) -> Literal["json", "tf_config", "cluster_spec"]:
    """Tells a ServerDef ("json"), a TF_CONFIG and a ClusterSpec apart, even when they have faults."""
    if not isinstance(value, dict) or not value:
        return "json"
    if (jobs := _without_nulls(value)) and all(map(_is_job, jobs.values())):
        return "cluster_spec"
    cluster = value.get("cluster")
    if isinstance(cluster, dict) and _has_jobs_by_name(cluster):
        return "tf_config"
    if isinstance(value.get("task"), dict) and not _is_job(value["task"]):
        return "json" if isinstance(cluster, dict) and _has_messages(cluster.get("job")) else "tf_config"
    has_fields = any(key in spellings(new("ServerDef").DESCRIPTOR) for key in value)
    if has_fields or (any(map(_has_messages, value.values())) and not any(map(_is_job, value.values()))):
        return "json"
    return "cluster_spec"


def _has_jobs_by_name(cluster: dict[str, Any]) -> bool:
    """As in a TF_CONFIG. A ServerDef's cluster has instead a list of messages, under "job"."""
    if any(map(_is_job, cluster.values())):
        return True
    return bool(cluster) and "job" not in cluster and not any(map(_has_messages, cluster.values()))


def _without_nulls(jobs: dict[str, Any]) -> dict[str, Any]:
    """Go writes a job that it does not have as null."""
    return {name: tasks for name, tasks in jobs.items() if tasks is not None}


def _is_job(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str)
    return isinstance(value, dict) and bool(value) and next(iter(value)).strip().isdigit()


def _has_messages(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) and item and not _is_job(item) for item in items[:1])


def read_tf_config(value: object, report: Report) -> Message:
    if not isinstance(value, dict) or "cluster" not in value:
        raise refusal(
            "no_tasks",
            "/cluster",
            f'A TF_CONFIG is an object with a "cluster" key, and this has none.{_why_no_cluster(value)}',
        )
    check_value_count(len(value), _MOST_KEYS)
    server_def = read_cluster_spec(value["cluster"], report)
    for key in value:
        if key not in _USUAL_KEYS:
            _check_other_key(key, value[key], report)
    if value.get("task") is not None:
        _read_own_task(server_def, value["task"], report)
    if value.get("rpc_layer") is not None:
        try:
            server_def.protocol = read_text(value["rpc_layer"])
        except BadValue as fault:
            fault.report(report, "/protocol")
    return server_def


def _why_no_cluster(value: object) -> str:
    if not isinstance(value, dict):
        return ""
    if "sparseCluster" in value:
        return ' Its "sparseCluster" shows one task only a part of the cluster. Give the TFJob instead.'
    if any(_is_job(value.get(role)) for role in ROLES):
        return ' Put the jobs inside "cluster", or give the format as cluster_spec.'
    return did_you_mean("cluster", value).replace("Did you mean", "Is it misspelt as")


def _check_other_key(key: str, value: Any, report: Report) -> None:
    """Reports a key only if it looks like part of the definition, since platforms add keys of their own."""
    addresses = value.values() if isinstance(value, dict) else value
    if field := spellings(new("ServerDef").DESCRIPTOR).get(key):
        report.error(
            "mixed_shapes",
            f"/{field.name}",
            f"{quote(key)} belongs to a ServerDef, but the cluster is written as in TF_CONFIG, which carries "
            'only a topology. Remove it, or write it all as a ServerDef: {"cluster": {"job": [...]}}.',
        )
    elif _is_job(value) and (key in ROLES or all(map(_has_port, addresses))):
        report.error("mixed_shapes", "", f'The job {quote(key)} is outside "cluster". Move it inside.')
    elif value not in (None, "", {}) and did_you_mean(key, _MEANINGFUL_KEYS):
        report.warning(
            "not_saved",
            child("", key),
            f"Only a TF_CONFIG's cluster and rpc_layer are saved, not {quote(key)}. Correct it or remove it.",
        )


def _has_port(value: object) -> bool:
    return isinstance(value, str) and (is_open(value) or _ADDRESS.fullmatch(value.strip()) is not None)


def _read_own_task(server_def: Message, task: Any, report: Report) -> None:
    """Names the task in the ServerDef, so that the rules check it is in the cluster."""
    pointer = "/job_name"
    try:
        if not isinstance(task, dict):
            raise wrong_type('"task" to be like {"type": "worker", "index": 0}', task)
        job = read_text("" if task.get("type") is None else task["type"]).strip()
        pointer = "/task_index"
        for key in task:
            if key not in _TASK_KEYS:
                message = f'A task has a "type" and an "index", so {quote(key)} is ignored.'
                report.warning("not_saved", child("/task", key), message)
        index = task.get("index", 0)
        field = server_def.DESCRIPTOR.fields_by_name["task_index"]
        index = read_value(field, index.strip() if isinstance(index, str) else index)
    except BadValue as fault:
        fault.report(report, pointer)
        return
    if job != "evaluator" or any(listed.name == job for listed in server_def.cluster.job):
        server_def.job_name, server_def.task_index = job, index


def read_cluster_spec(value: object, report: Report) -> Message:
    if not isinstance(value, dict):
        raise refusal(
            "wrong_type",
            "/cluster",
            f'Expected jobs like {{"worker": ["host:2222"]}}, but found {quote(value)}.',
        )
    value = _without_nulls(value)
    if isinstance(value.get("task"), dict) and "type" in value["task"]:
        message = '"task" is among the jobs. Put the jobs inside "cluster", and "task" beside it.'
        raise refusal("mixed_shapes", "/cluster", message)
    check_task_count(max(len(value), sum(len(job) for job in value.values() if isinstance(job, list | dict))))
    server_def = new("ServerDef")
    for position, name in enumerate(sorted(value, key=str.strip)):
        tasks = _read_tasks(name, value[name], f"/cluster/job/{position}/tasks", report)
        add_job(server_def, name.strip().encode(errors="replace").decode(), tasks)
    return server_def


def _read_tasks(job: str, value: object, pointer: str, report: Report) -> Tasks:
    if not isinstance(value, list | dict):
        wrong_type(f'job {quote(job)} to be a list like ["host:2222"]', value).report(report, pointer)
        return {}
    tasks: Tasks = {}
    for key, address in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            index = key if isinstance(key, int) else read_index(job, key)
            if index in tasks:
                repeated_key(report, pointer, key)
            if not isinstance(address, str):
                raise wrong_type(f"an address in quotes for task {index} of job {quote(job)}", address)
            tasks[index] = read_text(address)
            if has_replicas(address):
                report.warning(
                    "replicas_doubtful",
                    child(pointer, index),
                    f"{quote(address)} is one task of job {quote(job)}, with replicas. "
                    "If these are tasks, split the text at its commas.",
                )
        except BadValue as fault:
            fault.report(report, child(pointer, key))
    return tasks
