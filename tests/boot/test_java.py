"""Java, and readers with an older schema, understand our bytes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from tests.boot.support import EXAMPLES, PROGRAMS
from tests.support.cases import ROOT, hosts, load, server_def
from tests.support.core import convert
from tests.support.servers import require

JAR = Path("/usr/share/java/protobuf.jar")
RPC_OPTIONS = {
    "use_rpc_for_inprocess_master": True,
    "compression_algorithm": "gzip",
    "compression_level": 3,
    "cache_rpc_response": True,
    "disable_session_connection_sharing": True,
    "num_channels_per_target": 4,
}


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    protoc, javac, runtime = (require(shutil.which(tool), tool) for tool in ("protoc", "javac", "java"))
    require(JAR.exists(), "protobuf's Java library")
    out, protos = tmp_path_factory.mktemp("java"), ROOT / "protos"
    subprocess.run([protoc, "-I", protos, f"--java_out={out}", *protos.rglob("*.proto")], check=True)
    sources = [*out.rglob("*.java"), EXAMPLES / "FetchServerDef.java", PROGRAMS / "Canonical.java"]
    subprocess.run([javac, "-nowarn", "-cp", JAR, "-d", out, *sources], check=True)

    def run(*arguments, **options):
        return subprocess.check_output([runtime, "-cp", f"{JAR}:{out}", *arguments], text=True, **options)

    return run


@pytest.mark.parametrize("form", ["protobuf", "delimited"])
def test_the_example_fetches_and_parses_a_task(java, sqlite_server, terminal, name, form):
    sqlite_server.admin.save(name, server_def(worker=hosts(12), ps=["ps.example:1"]))
    printed = java("FetchServerDef", name, "worker", "11", form, env=terminal.environment)
    assert printed == f"worker/11 listens at {hosts(12)[11]}\n"


def test_javas_deterministic_bytes_equal_ours(java, sqlite_server, name):
    options = {"default_session_config": {"rpc_options": RPC_OPTIONS, "device_count": {"GPU": 0, "CPU": 2}}}
    sqlite_server.admin.save(name, server_def(options, worker=hosts(300), ps={7: "a:1,b:2"}))
    ours = [(case["message"], convert(case["message"], case["json"])) for case in load("canonical")]
    for task in ("worker/0", "worker/299", "ps/7?replica=1"):
        ours.append(("ServerDef", sqlite_server.admin.get(f"/clusters/{name}/tasks/{task}").content))
    theirs = java("Canonical", input="".join(f"{message} {data.hex()}\n" for message, data in ours))
    assert theirs.splitlines() == [data.hex() for _, data in ours]


@pytest.mark.parametrize("count", [1, 5])
def test_an_older_schema_reads_the_fields_that_it_has(sqlite_server, name, count):
    known = dict(list(RPC_OPTIONS.items())[:count])
    types = {bool: Field.TYPE_BOOL, str: Field.TYPE_STRING, int: Field.TYPE_INT32}
    file = FileDescriptorProto(name="older.proto", syntax="proto3")
    message = file.message_type.add(name="RPCOptions")
    for number, (field, value) in enumerate(known.items(), start=1):
        message.field.add(name=field, number=number, type=types[type(value)], label=Field.LABEL_OPTIONAL)
    pool = DescriptorPool()
    pool.Add(file)

    sqlite_server.admin.save(name, RPC_OPTIONS, kind="profiles")
    served = sqlite_server.admin.get(f"/profiles/{name}?as=protobuf").content
    older = GetMessageClass(pool.FindMessageTypeByName("RPCOptions")).FromString(served)
    assert {field.name: value for field, value in older.ListFields()} == known
