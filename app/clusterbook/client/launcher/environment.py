"""The environment variables through which a task's definition reaches a program."""

import json
from typing import Literal

from clusterbook.client.launcher import variables
from clusterbook.client.launcher.schedulers import Position
from clusterbook.client.task import Task
from clusterbook.errors import Invalid, TooLarge
from clusterbook.text import quote
from clusterbook.wire.addresses import host_and_port
from clusterbook.wire.limits import LONGEST_VARIABLE

GRPC_OPTIONS = "TF_GRPC_DEFAULT_OPTIONS"
_COMPRESSION = {"deflate": "1", "gzip": "2"}
_NOT_IN_TF_CONFIG = ("port", "replica", "cluster_device_filters")


def grpc_options(task: Task, own: str) -> str:
    """What makes the stored RPCOptions act between tasks. Keys in `own`, the user's setting, win."""
    stored = task.message.default_session_config.rpc_options
    options = {}
    if stored.compression_algorithm in _COMPRESSION:
        options["grpc.default_compression_algorithm"] = _COMPRESSION[stored.compression_algorithm]
    if stored.num_channels_per_target > 1:
        options["grpc.use_local_subchannel_pool"] = "1"  # Or the channels share one connection.
    return without_proxy(_with_defaults(own, options))


def without_proxy(options: str) -> str:
    """gRPC would send even loopback traffic to http_proxy, and hang if that refuses."""
    return _with_defaults(options, {"grpc.enable_http_proxy": "0"})


def _with_defaults(options: str, defaults: dict[str, str]) -> str:
    given = [option.strip() for option in options.split(",") if option.strip()]
    keys = {option.partition("=")[0] for option in given}
    return ",".join(given + [f"{key}={value}" for key, value in defaults.items() if key not in keys])


def identity(task: Task) -> dict[str, str]:
    """A fetch inside the program then gets the same task of the same version."""
    launch = {"CLUSTERBOOK_LAUNCH": task.launch} if task.launch else {}
    return launch | {
        "CLUSTERBOOK_CLUSTER": task.cluster,
        "CLUSTERBOOK_VERSION": str(task.version),
        "CLUSTERBOOK_JOB": task.job,
        "CLUSTERBOOK_INDEX": str(task.index),
        "CLUSTERBOOK_REPLICA": str(task.replica),
    }


def tf_config(task: Task) -> str:
    text = json.dumps(task.tf_config, separators=(",", ":"))
    if len(f"TF_CONFIG={text}") > LONGEST_VARIABLE:
        raise TooLarge(
            f"{quote(task.cluster)} is too large for TF_CONFIG: its {task.size:,} tasks take {len(text):,} "
            "bytes, and a variable holds 128 KiB. Pass --no-tf-config, and have the program read the file "
            "that CLUSTERBOOK_SERVER_DEF names, or use clusterbook.tensorflow.ClusterResolver."
            + (
                " If you shrink the cluster instead, use a new launch id: this one is pinned."
                if task.launch
                else ""
            )
        )
    return text


def beyond_tf_config(task: Task) -> list[str]:
    """The stored settings that neither TF_CONFIG nor the gRPC options can carry."""
    server_def = task.message
    config = server_def.default_session_config
    names = [field.name for field, _ in server_def.ListFields() if field.name in _NOT_IN_TF_CONFIG]
    names += [field.name for field, _ in config.ListFields() if field.name != "rpc_options"]
    names += [
        field.name for field, _ in config.rpc_options.ListFields() if field.name != "compression_algorithm"
    ]
    return names


def coordinator(
    task: Task, framework: Literal["torch", "jax"], on_machine: Position | None
) -> dict[str, str]:
    """Every task is a process, and rank 0 coordinates at its own address."""
    if task.extra_replicas:
        raise Invalid(
            f"{quote(task.cluster)} lists replicas of a task, which {framework} has no ranks for. "
            "Make each address a task of its own."
        )
    addresses = [host_and_port(address) for tasks in task.jobs.values() for address in tasks.values()]
    (host, port), rank = addresses[0], task.rank
    own_host = addresses[rank][0].lower()
    neighbours = [other for other, address in enumerate(addresses) if address[0].lower() == own_host]
    # The scheduler knows where it put each task, which need not follow the order of a host list.
    local_rank, local_size = on_machine or (neighbours.index(rank), None)
    local_size = local_size or max(len(neighbours), local_rank + 1)
    ranks = {
        "RANK": str(rank),
        "WORLD_SIZE": str(task.size),
        "LOCAL_RANK": str(local_rank),
        "LOCAL_WORLD_SIZE": str(local_size),
    }
    if framework == "torch":
        return ranks | {"MASTER_ADDR": host.strip("[]"), "MASTER_PORT": str(port)}
    if local_size > 1:
        ranks["JAX_LOCAL_DEVICE_IDS"] = variables.text("JAX_LOCAL_DEVICE_IDS") or str(_own_gpu(local_rank))
    return ranks | {
        "JAX_COORDINATOR_ADDRESS": f"{host}:{port}",
        "JAX_NUM_PROCESSES": str(task.size),
        "JAX_PROCESS_ID": str(rank),
    }


def _own_gpu(local_rank: int) -> int:
    """Left alone, each JAX task takes every GPU that it can see. A scheduler may show it only one."""
    visible = variables.text("CUDA_VISIBLE_DEVICES")
    return local_rank % len(visible.split(",")) if visible else local_rank
