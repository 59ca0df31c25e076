"""Starts TensorFlow from a stored cluster, and applies the stored options that it would otherwise ignore.

Each helper takes the arguments of `clusterbook.fetch`, and those that start a task also `size`, `host`,
`wait` and `roll_call`. Call it before the first op.
"""

import gc
import os
from collections import Counter
from copy import deepcopy
from typing import Any, Unpack

import tensorflow as tf

from clusterbook.client.boot import Boot, FetchArguments
from clusterbook.client.launcher import driver, environment, in_process
from clusterbook.client.launcher.in_process import StartArguments
from clusterbook.client.launcher.unknown_fields import fields_missing_from
from clusterbook.client.notices import notice
from clusterbook.client.task import Task
from clusterbook.errors import Conflict
from clusterbook.text import quote

__all__ = ["ClusterResolver", "connect", "session_config", "start_server"]

# TensorFlow reads its config and its gRPC options once in a process.
_config_in_force: Any = None


def start_server(name: str, **arguments: Unpack[StartArguments]) -> Any:
    """A running `tf.distribute.Server` for this task."""
    return tf.distribute.Server(_server_def(in_process.start(name, _apply, **arguments)))


class ClusterResolver(tf.distribute.cluster_resolver.SimpleClusterResolver):  # type: ignore[misc]
    """For a `tf.distribute` strategy. `task` is what was fetched."""

    def __init__(self, name: str, **arguments: Unpack[StartArguments]) -> None:
        self.task = task = in_process.start(name, _apply, **arguments)
        server_def = _server_def(task)
        self.port = server_def.port  # MultiWorkerMirroredStrategy looks for this attribute.
        super().__init__(
            tf.train.ClusterSpec(server_def.cluster),
            master=task.address,
            task_type=task.job,
            task_id=task.index,
            rpc_layer=server_def.protocol,
        )
        if server_def.cluster_device_filters.jobs:
            notice("A strategy sets its own device filters. The stored ones act only through connect().")

    def num_accelerators(self, task_type: Any = None, task_id: Any = None, config_proto: Any = None) -> Any:
        """This machine's, as with TF_CONFIG. Listing logical devices would start the runtime too early."""
        counts: Counter[str] = Counter()
        for device in tf.config.get_visible_devices():
            if device.device_type != "CPU":
                counts[device.device_type] += len(
                    tf.config.get_logical_device_configuration(device) or [device]
                )
        return counts


def connect(name: str, *, outside: bool = False, **arguments: Unpack[StartArguments]) -> Task:
    """Makes the cluster's devices available to this eager program, with the stored device filters.

    The program is the task that the arguments or the environment name. If they name none, or with
    `outside`, it is a driver beside the cluster, in a job of its own named "localhost".
    """
    boot, options = in_process.plan(name, **arguments)
    outside = outside or (boot.who.job is None and boot.who.index is None)
    if outside:
        task = driver.whole_cluster(boot, options.wait)
        _apply(task)
    else:
        task = in_process.start(name, _apply, **arguments)
    server_def = _server_def(task)
    if server_def.port and not outside:
        notice(f"A driver listens at its own address: TensorFlow ignores the stored port, {server_def.port}.")
    tf.config.experimental_connect_to_cluster(
        tf.train.ClusterSpec(server_def.cluster),
        job_name=task.job or "localhost",
        task_index=task.index,
        protocol=server_def.protocol,
        cluster_device_filters=_device_filters(server_def),
    )
    return task


def session_config(name: str, **arguments: Unpack[FetchArguments]) -> Any:
    """The stored ConfigProto, for a `tf.compat.v1.Session`. It starts no task, so it needs no identity."""
    task = driver.with_any_addresses(Boot.of(name, **arguments))
    variable = environment.GRPC_OPTIONS
    os.environ[variable] = environment.without_proxy(os.environ.get(variable, ""))
    _name_unknown_fields(task)
    return _server_def(task).default_session_config


def _server_def(task: Task) -> Any:
    """In TensorFlow's own class."""
    return tf.train.ServerDef.FromString(task.server_def)


def _device_filters(server_def: Any) -> Any:
    if not server_def.cluster_device_filters.jobs:
        return None
    filters = tf.config.experimental.ClusterDeviceFilters()
    for job in server_def.cluster_device_filters.jobs:
        for index, task in job.tasks.items():
            filters.set_device_filters(job.name, index, list(task.device_filters))
    return filters


def _apply(task: Task) -> list[str]:
    """Puts the stored options in force for this process, and returns notes on those that cannot act."""
    global _config_in_force
    config = _server_def(task).default_session_config
    if config.ByteSize() and config != _config_in_force:
        lost = f"so the options stored in version {task.version} of {quote(task.cluster)} would be lost"
        if _config_in_force is not None:
            raise Conflict(
                f"This process has already started TensorFlow with other options, {lost}. "
                "Start this task in a process of its own."
            )
        rpc = config.rpc_options
        if (rpc.compression_algorithm or rpc.num_channels_per_target > 1) and _has_opened_grpc():
            raise Conflict(
                f"This program has already opened a server or a remote session of its own, {lost}. "
                "Call clusterbook.tensorflow first."
            )
        if not _configure_eager_context(config):
            raise Conflict(
                f"It is too late to configure TensorFlow: it has already run an op, {lost}. "
                "Call clusterbook.tensorflow first, before making any tensor, variable, dataset or model."
            )
    if _config_in_force is None:
        _config_in_force = config
    variable = environment.GRPC_OPTIONS
    os.environ[variable] = environment.grpc_options(task, os.environ.get(variable, ""))
    return _name_unknown_fields(task)


def _name_unknown_fields(task: Task) -> list[str]:
    """An older TensorFlow skips the fields that it does not have, without a word."""
    unknown = fields_missing_from(tf.train.ServerDef.DESCRIPTOR, task.message)
    if not unknown:
        return []
    names = ", ".join(unknown)
    note = f"TensorFlow {tf.__version__} does not have these stored settings, so they do nothing: {names}."
    notice(note)
    return [note]


def _has_opened_grpc() -> bool:
    """TensorFlow does not say whether it has read its gRPC options, so this looks for what makes it."""
    server, session = tf.distribute.Server, tf.compat.v1.Session
    return any(
        type(thing) is server or (type(thing) is session and "://" in str(thing.sess_str))
        for thing in gc.get_objects()
    )


def _configure_eager_context(config: Any) -> bool:
    """False if it is too late. Strategies and drivers build their own ServerDef from the context's config.

    This is the only use of TensorFlow's private parts: the public way, enable_eager_execution(config=...),
    crashes once devices have been listed.
    """
    from tensorflow.python.eager.context import context

    eager = context()
    if eager._initialized:
        return False
    tf.config.list_physical_devices()
    eager._config = deepcopy(eager._config) or tf.compat.v1.ConfigProto()
    eager._config.MergeFrom(config)
    # Only when the definition chooses devices, since this undoes the program's own set_visible_devices.
    if config.device_count or config.gpu_options.visible_device_list:
        eager._import_config()
    return True
