"""TF_CONFIG and ClusterSpec dictionaries, as JSON or as Python prints them."""

import re
from typing import Any, Literal

from clusterbook.findings import Report, child, refusal
from clusterbook.text import did_you_mean, quote
from clusterbook.wire.json_reader import spellings
from clusterbook.wire.json_scalars import BadValue, read_index, read_text, read_value, wrong_type
from clusterbook.wire.json_syntax import repeated_key
from clusterbook.wire.limits import check_task_count, check_value_count
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Tasks, add_job

_ROLES = ("chief", "master", "worker", "ps", "evaluator")
_USUAL_KEYS = ("cluster", "task", "environment", "job", "model_dir")
_MEANINGFUL_KEYS = ("cluster", "task", "rpc_layer", "rpc_options", "session_config", "default_session_config")
_WRAPPER = re.compile(r"\s*+(?:(?:export\s++)?TF_CONFIG\s*+=\s*+['\"]?|ClusterSpec\()(?=\{)")
_PYTHON_TOKEN = re.compile(
    r"""(?P<double>"(?:[^"\\\n]++|\\.)*+"?)|u?'(?P<single>(?:[^'\\\n]++|\\.)*+)'?"""
    r"|(?P<key>\b[0-9]++(?=\s*+:))|\b(?:True|False|None)\b|[()]|,(?=\s*+[\]})])"
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]", ",": " "}


def python_to_json(text: str) -> str:
    """Respells a Python dict as JSON. Tokens keep their places, so that errors point into the user's text."""
    check_value_count(sum(map(text.count, "'\"(),:")) // 2)
    if wrapper := _WRAPPER.match(text):
        text = re.sub(r"\S", " ", wrapper[0]) + text[wrapper.end() :].rstrip().removesuffix(";").rstrip(
            "'\")"
        )
    return _PYTHON_TOKEN.sub(_respell, text)


def _respell(token: re.Match[str]) -> str:
    if token.lastgroup == "single":
        inner = re.sub(r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), token["single"])
        return f'"{inner}"'.rjust(len(token[0]))
    if token.lastgroup == "key":
        return f'"{token[0]}"'
    return _PYTHON_WORDS.get(token[0], token[0])


def shape_of(value: object) -> Literal["json", "tf_config", "cluster_spec"]:
    """Tells a ServerDef ("json"), a TF_CONFIG and a ClusterSpec apart, even when they have faults."""
    if not isinstance(value, dict) or not value:
        return "json"
    if all(map(_is_job, value.values())):
        return "cluster_spec"
    cluster = value.get("cluster")
    if isinstance(cluster, dict) and any(map(_is_job, cluster.values())):
        return "tf_config"
    if (
        isinstance(cluster, dict)
        and cluster
        and "job" not in cluster
        and not any(map(_has_messages, cluster.values()))
    ):
        return "tf_config"
    if isinstance(value.get("task"), dict) and not _is_job(value["task"]):
        return "json" if isinstance(cluster, dict) and _has_messages(cluster.get("job")) else "tf_config"
    has_fields = any(key in spellings(new("ServerDef").DESCRIPTOR) for key in value)
    if has_fields or (any(map(_has_messages, value.values())) and not any(map(_is_job, value.values()))):
        return "json"
    return "cluster_spec"


def _is_job(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str)
    return isinstance(value, dict) and bool(value) and next(iter(value)).strip().isdigit()


def _has_messages(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) and item and not _is_job(item) for item in items[:1])


def read_tf_config(value: object, report: Report) -> Message:
    if not isinstance(value, dict) or "cluster" not in value:
        hint = (
            did_you_mean("cluster", value).replace("Did you mean", "Is it misspelt as")
            if isinstance(value, dict)
            else ""
        )
        raise refusal(
            "no_tasks", "/cluster", f'A TF_CONFIG is an object with a "cluster" key, and this has none.{hint}'
        )
    server_def = read_cluster_spec(value["cluster"], report)
    for key in value:
        if key not in _USUAL_KEYS:
            _check_other_key(key, value[key], report)
    if value.get("task") is not None:
        _read_own_task(server_def, value["task"], report)
    return server_def


def _check_other_key(key: str, value: Any, report: Report) -> None:
    """Platforms add keys of their own, which are passed over. These look like part of the definition."""
    addresses = value.values() if isinstance(value, dict) else value
    if field := spellings(new("ServerDef").DESCRIPTOR).get(key):
        report.error(
            "mixed_shapes",
            f"/{field.name}",
            f"{quote(key)} belongs to a ServerDef, but the cluster is written as in TF_CONFIG, which carries "
            'only a topology. Remove it, or write it all as a ServerDef: {"cluster": {"job": [...]}}.',
        )
    elif key in _ROLES and _is_job(value):
        report.error("mixed_shapes", "", f'The job {quote(key)} is outside "cluster". Move it inside.')
    elif value not in (None, "", "grpc", {}) and (
        report.hint(key, _MEANINGFUL_KEYS) or (_is_job(value) and all(_has_port(item) for item in addresses))
    ):
        report.warning("not_saved", "", f"Only a TF_CONFIG's topology is saved, not {quote(key)}. Remove it.")


def _has_port(value: object) -> bool:
    return isinstance(value, str) and ":" in value and value.rpartition(":")[2].strip().isdigit()


def _read_own_task(server_def: Message, task: Any, report: Report) -> None:
    """Names the task in the ServerDef, so that the rules check it is in the cluster."""
    pointer = "/job_name"
    try:
        if not isinstance(task, dict):
            raise wrong_type('"task" to be like {"type": "worker", "index": 0}', task)
        job = read_text("" if task.get("type") is None else task["type"]).strip()
        pointer = "/task_index"
        if strays := [key for key in task if key not in ("type", "index", "trial", "cloud")]:
            report.warning(
                "not_saved", "", f'A task has a "type" and an "index", so {quote(strays[0])} is ignored.'
            )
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
        except BadValue as fault:
            fault.report(report, child(pointer, key))
    return tasks
