"""The messages that Clusterbook handles, and the forms that they are read from and written in."""

from typing import Literal

MessageName = Literal[
    "ServerDef", "RPCOptions", "RecvBufRespExtra", "ClusterDef", "ConfigProto", "ClusterDeviceFilters"
]
InputForm = Literal[
    "json",
    "text",
    "protobuf",
    "delimited",
    "tf_config",
    "cluster_spec",
    "tfjob",
    "hostlist",
    "manifest",
    "raw",
]
RecordForm = Literal["protobuf", "delimited", "json", "text"]
TaskForm = Literal[RecordForm, "tf_config"]
VersionForm = Literal[RecordForm, "manifest"]
OutputForm = Literal[TaskForm, "manifest", "raw"]
FORM_OF_SUFFIX: dict[str, OutputForm] = {
    ".json": "json",
    ".pb": "protobuf",
    ".binpb": "protobuf",
    ".bin": "protobuf",
    ".pbtxt": "text",
    ".txtpb": "text",
    ".textproto": "text",
    ".delimited": "delimited",
    ".yaml": "manifest",
    ".yml": "manifest",
    ".raw": "raw",
}
