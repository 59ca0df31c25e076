"""Hypothesis strategies, derived from the schema so that they cover every field."""

import base64

from google.protobuf.descriptor import FieldDescriptor as Type
from hypothesis import strategies as st

from clusterbook.wire.schema import is_repeated, map_value, new

MESSAGES = [
    "ServerDef",
    "RPCOptions",
    "RecvBufRespExtra",
    "ClusterDef",
    "ConfigProto",
    "ClusterDeviceFilters",
]
_SCALARS = {
    Type.TYPE_BOOL: st.booleans(),
    Type.TYPE_STRING: st.text(max_size=6),
    Type.TYPE_BYTES: st.binary(max_size=6).map(lambda data: base64.b64encode(data).decode()),
    Type.TYPE_INT32: st.integers(-(2**31), 2**31 - 1),
    Type.TYPE_UINT32: st.integers(0, 2**32 - 1),
    Type.TYPE_INT64: st.integers(-(2**63), 2**63 - 1).map(str),
    Type.TYPE_UINT64: st.integers(0, 2**64 - 1).map(str),
    Type.TYPE_FLOAT: st.floats(width=32, allow_nan=False, allow_infinity=False),
    Type.TYPE_DOUBLE: st.floats(allow_nan=False, allow_infinity=False),
}


def json_of(name):
    return _message(new(name).DESCRIPTOR, 0)


@st.composite
def _message(draw, descriptor, depth):
    fields = draw(st.lists(st.sampled_from(list(descriptor.fields)), max_size=max(0, 5 - depth // 2)))
    one_of_each = {field.containing_oneof or field: field for field in fields}
    return {field.name: draw(_field(field, depth)) for field in one_of_each.values()}


def _field(field, depth):
    if values := map_value(field):
        keys = _SCALARS[field.message_type.fields[0].type].map(str)
        return st.dictionaries(keys, _single(values, depth), max_size=3)
    return st.lists(_single(field, depth), max_size=3) if is_repeated(field) else _single(field, depth)


def _single(field, depth):
    if field.message_type:
        return _message(field.message_type, depth + 1)
    return st.sampled_from(list(field.enum_type.values_by_name)) if field.enum_type else _SCALARS[field.type]


@st.composite
def clusters(draw):
    """ServerDefs with a sound topology and any options, which the rules mostly accept."""
    names = draw(
        st.lists(
            st.from_regex(r"[A-Za-z][A-Za-z0-9_]{0,5}", fullmatch=True), min_size=1, max_size=3, unique=True
        )
    )
    hosts = st.sampled_from(["gpu{}.example", "GPU{:03}", "10.0.0.{}", "[2001:db8::{}]", "r1-n{}."])
    jobs, number = [], draw(st.integers(1, 12))
    for name in names:
        start, host = draw(st.integers(0, 2)), draw(hosts)
        indices = {
            *range(start, start + draw(st.integers(0 if jobs else 1, 12))),
            *draw(st.sets(st.integers(0, 99), max_size=2)),
        }
        tasks = {}
        for index in sorted(indices):
            addresses = []
            for _ in range(draw(st.sampled_from([1] * 9 + [2]))):
                number += 1
                addresses.append(
                    f"{host.format(number)}:{draw(st.sampled_from(['2222'] * 7 + ['02222', '40000']))}"
                )
            tasks[str(index)] = ",".join(addresses)
        jobs.append({"name": name, "tasks": tasks})
    filters = st.lists(
        st.sampled_from(["/job:ps", f"/job:{names[0]}/task:0", "/", "", "/device:CPU:*"]), max_size=2
    )
    filter_job = st.fixed_dictionaries(
        {
            "name": st.sampled_from(names) | st.text(max_size=3),
            "tasks": st.dictionaries(
                st.integers(0, 5).map(str), st.fixed_dictionaries({"device_filters": filters})
            ),
        }
    )
    common = st.fixed_dictionaries(
        {},
        optional={
            "intra_op_parallelism_threads": st.integers(0, 9),
            "device_count": st.dictionaries(st.sampled_from(["CPU", "GPU", "tpu"]), st.integers(1, 4)),
            "gpu_options": st.fixed_dictionaries(
                {}, optional={"per_process_gpu_memory_fraction": st.floats(-1, 2)}
            ),
            "experimental": st.fixed_dictionaries({}, optional={"recv_buf_max_chunk": st.integers(-1, 9)}),
            "device_filters": filters,
            "rpc_options": st.fixed_dictionaries(
                {},
                optional={
                    "compression_algorithm": st.sampled_from(["", "gzip", "deflate"]),
                    "compression_level": st.integers(0, 3),
                    "num_channels_per_target": st.integers(-1, 8),
                    "cache_rpc_response": st.booleans(),
                },
            ),
        },
    )
    options = st.fixed_dictionaries(
        {},
        optional={
            "protocol": st.sampled_from(["grpc", "grpc+verbs"]),
            "port": st.integers(0, 65535),
            "default_session_config": st.builds(dict.__or__, json_of("ConfigProto"), common),
            "cluster_device_filters": st.fixed_dictionaries({"jobs": st.lists(filter_job, max_size=3)}),
        },
    )
    return {"cluster": {"job": jobs}, **draw(options)}
