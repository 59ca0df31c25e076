"""Rules on the session config and on RPCOptions."""

import math

from clusterbook.definition.rules.cluster import Cluster
from clusterbook.findings import Report, child
from clusterbook.text import quote
from clusterbook.wire.schema import Message, is_repeated, map_value, sorted_map

CONFIG = "/default_session_config"
_MANY_THREADS = 4096
_MANY_CHANNELS = 64
_MOST_OVERSUBSCRIBED = 8
_DEVICE_TYPES = ("CPU", "GPU", "TPU", "XLA_CPU", "XLA_GPU")


def threads(cluster: Cluster, report: Report) -> None:
    for name in ("intra_op_parallelism_threads", "inter_op_parallelism_threads"):
        count = getattr(cluster.server_def.default_session_config, name)
        if count < 0:
            # A negative inter-op count has a documented meaning: run in the caller's thread.
            report.add(
                "error" if name.startswith("intra") else "warning",
                "threads_negative",
                f"{CONFIG}/{name}",
                f"{name} of {count} aborts a TensorFlow 2.15 server. Use 0 to let TensorFlow choose.",
            )
        elif count > _MANY_THREADS:
            report.warning(
                "threads_many",
                f"{CONFIG}/{name}",
                f"{name} of {count} is more than a machine has cores. Use fewer.",
            )


def thread_pools(cluster: Cluster, report: Report) -> None:
    for name in ("use_per_session_threads", "session_inter_op_thread_pool"):
        if getattr(cluster.server_def.default_session_config, name):
            report.warning(
                "thread_pool",
                f"{CONFIG}/{name}",
                f"With {name} set, a server starts but refuses every Session. Remove it.",
            )


def visible_devices(cluster: Cluster, report: Report) -> None:
    listed = cluster.server_def.default_session_config.gpu_options.visible_device_list
    if listed and not all(number.strip().isdecimal() for number in listed.split(",", 1000)):
        report.warning(
            "visible_devices",
            f"{CONFIG}/gpu_options/visible_device_list",
            f'A machine with GPUs cannot read {quote(listed)} as a list of them. Write it like "0,1".',
        )


def device_counts(cluster: Cluster, report: Report) -> None:
    for device, count in sorted_map(cluster.server_def.default_session_config.device_count).items():
        pointer = child(f"{CONFIG}/device_count", device)
        if device == "CPU" and count < 1:
            report.error(
                "no_cpu", pointer, f"A server cannot start with {count} CPU devices. Allow at least 1."
            )
        elif device not in _DEVICE_TYPES:
            hint = report.hint(device, _DEVICE_TYPES)
            report.warning(
                "device_type",
                pointer,
                f"The device type {quote(device)} is ignored, unless a plug-in provides it.{hint} "
                "Types are in upper case.",
            )
        elif count < 0:
            report.warning(
                "negative_value", pointer, f"{count} is no number of {quote(device)} devices. Use 0 or more."
            )


def negative_values(cluster: Cluster, report: Report) -> None:
    config = cluster.server_def.default_session_config
    for path, value in (
        ("gpu_options/per_process_gpu_memory_fraction", config.gpu_options.per_process_gpu_memory_fraction),
        ("operation_timeout_in_ms", config.operation_timeout_in_ms),
    ):
        if -math.inf < value < 0:
            report.warning(
                "negative_value",
                f"{CONFIG}/{path}",
                f"{path.rpartition('/')[2]} of {value} has no effect. Use a positive value, or leave it out.",
            )


def memory_fraction(cluster: Cluster, report: Report) -> None:
    gpu = cluster.server_def.default_session_config.gpu_options
    fraction = gpu.per_process_gpu_memory_fraction
    # With unified memory, a few times the GPU's own is a real setting.
    most = _MOST_OVERSUBSCRIBED if gpu.experimental.use_unified_memory else 1
    if most < fraction < math.inf:
        remedy = f"For {fraction:g}%, write {fraction / 100:g}" if fraction <= 100 else "Use 0 to 1"
        report.warning(
            "memory_fraction",
            f"{CONFIG}/gpu_options/per_process_gpu_memory_fraction",
            f"per_process_gpu_memory_fraction of {fraction:g} asks for {fraction:g} times a GPU's memory. "
            f"{remedy}.",
        )


def finite_numbers(cluster: Cluster, report: Report) -> None:
    _finite(cluster.server_def.default_session_config, CONFIG, report)


def _finite(value: Message, pointer: str, report: Report) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        report.error("not_finite", pointer, f"{value} is not a usable setting. Give a finite number.")
    elif hasattr(value, "ListFields"):
        for field, content in value.ListFields():
            where = f"{pointer}/{field.name}"
            if not is_repeated(field):
                _finite(content, where, report)
                continue
            for key, item in content.items() if map_value(field) else enumerate(content):
                _finite(item, child(where, key), report)


def transport(cluster: Cluster, report: Report) -> None:
    rpc_options(cluster.server_def.default_session_config.rpc_options, report, f"{CONFIG}/rpc_options")


def rpc_options(options: Message, report: Report, pointer: str = "") -> None:
    algorithm, level = options.compression_algorithm, options.compression_level
    if algorithm not in ("", "deflate", "gzip"):
        report.error(
            "compression_algorithm",
            f"{pointer}/compression_algorithm",
            f'TensorFlow silently compresses nothing with {quote(algorithm)}. Use "gzip" or "deflate", '
            "or leave it out.",
        )
    if not 0 <= level <= 3:
        report.error(
            "compression_level",
            f"{pointer}/compression_level",
            f"There is no compression level {level}. Use 0 to 3.",
        )
    elif level and not algorithm:
        report.warning(
            "level_without_algorithm",
            f"{pointer}/compression_level",
            f"Compression level {level} does nothing without an algorithm. Set compression_algorithm too.",
        )
    channels = options.num_channels_per_target
    if not 0 <= channels <= _MANY_CHANNELS:
        effect = "is read as 1" if channels < 0 else "opens that many connections to every peer"
        report.warning(
            "channel_count",
            f"{pointer}/num_channels_per_target",
            f"A channel count of {channels} {effect}. Use 1 to {_MANY_CHANNELS}.",
        )
