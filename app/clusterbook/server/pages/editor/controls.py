"""The options that have a control of their own, each with the words that stand beside it."""

from dataclasses import dataclass

from clusterbook.api_types.common import Kind

CONFIG = "default_session_config"
FILTERS = "cluster_device_filters"


@dataclass(frozen=True)
class Control:
    path: str  # Within the message that its group belongs to.
    label: str
    help: str
    blank: str = ""  # What leaving it out means.
    choices: tuple[str, ...] = ()
    is_switch: bool = False
    ignored_by: str = ""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


_ND4J = "ND4J's reader ignores it."

SERVER = (
    Control("protocol", "Protocol", "Stock TensorFlow builds have only grpc.", "grpc"),
    Control("port", "Port", "Makes every task listen here, which needs a forwarder.", "Each address's own"),
)
SESSION = (
    Control(
        "intra_op_parallelism_threads", "Threads within an op", "For work such as a matmul.", "Automatic"
    ),
    Control("inter_op_parallelism_threads", "Threads across ops", "How many ops run at once.", "Automatic"),
    Control("device_count/CPU", "CPU devices", "At least 1.", "Automatic"),
    Control("device_count/GPU", "GPU devices", "0 hides every GPU.", "All"),
    Control(
        "gpu_options/per_process_gpu_memory_fraction",
        "GPU memory fraction",
        "Of each GPU, for one task, such as 0.9.",
        "Automatic",
    ),
    Control("operation_timeout_in_ms", "Operation timeout (ms)", "Collective ops ignore it.", "None"),
    Control(
        "experimental/recv_buf_max_chunk",
        "Collective chunk (bytes)",
        "recv_buf_max_chunk. -1 sends a tensor whole.",
        "4096",
    ),
    Control("gpu_options/allow_growth", "Grow GPU memory on demand", "Not all at the start.", is_switch=True),
)
TRANSPORT = (
    Control(
        "compression_algorithm",
        "Compression",
        "Acts on requests: a client Session's, and those between tasks that Clusterbook starts.",
        "None",
        ("gzip", "deflate"),
        ignored_by=_ND4J,
    ),
    Control(
        "compression_level",
        "Compression level",
        "Belongs to a client Session, with an algorithm. It made no measurable difference in size.",
        "Default",
        ("1", "2", "3"),
        ignored_by=_ND4J,
    ),
    Control(
        "num_channels_per_target",
        "Channels per peer",
        "Acts in the server. They share one TCP connection, unless Clusterbook starts the task.",
        "1",
        ignored_by="ND4J's and older TensorFlow Java readers ignore it.",
    ),
    Control(
        "cache_rpc_response", "Cache RPC responses", "Acts in the server.", is_switch=True, ignored_by=_ND4J
    ),
    Control(
        "disable_session_connection_sharing",
        "Disable connection sharing",
        "Acts only in a client Session.",
        is_switch=True,
        ignored_by=_ND4J,
    ),
    Control(
        "use_rpc_for_inprocess_master",
        "Use RPC for an in-process master",
        "Acts only in a client Session.",
        is_switch=True,
        ignored_by="Every reader knows it.",
    ),
)


def _under(prefix: str, group: tuple[Control, ...]) -> dict[str, Control]:
    return {f"{prefix}/{control.path}": control for control in group}


BY_POINTER: dict[Kind, dict[str, Control]] = {
    "clusters": _under("", SERVER)
    | _under(f"/{CONFIG}", SESSION)
    | _under(f"/{CONFIG}/rpc_options", TRANSPORT),
    "profiles": _under("", TRANSPORT),
}
