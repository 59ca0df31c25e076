"""protos/ is wire-identical to the installed TensorFlow."""

import shutil
import subprocess

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.boot.support import PROGRAMS
from tests.support.cases import ROOT
from tests.support.servers import require

PROTOS = ROOT / "protos"
REGENERATED_FROM = (2, 22)


def facts(path):
    """Every field and enum value that ServerDef and RecvBufRespExtra reach, by full name."""
    types, syntaxes = {}, {}

    def collect(scope, messages, enums):
        types.update({f"{scope}.{item.name}": item for item in (*messages, *enums)})
        for message in messages:
            collect(f"{scope}.{message.name}", message.nested_type, message.enum_type)

    for file in FileDescriptorSet.FromString(path.read_bytes()).file:
        syntaxes.update({f".{file.package}.{message.name}": file.syntax for message in file.message_type})
        collect(f".{file.package}", file.message_type, file.enum_type)

    found, reached = {}, [".tensorflow.ServerDef", ".tensorflow.RecvBufRespExtra"]
    for name in reached:
        item = types[name]
        assert syntaxes.get(name, "proto3") == "proto3"  # In which numbers are packed by default.
        for value in getattr(item, "value", ()):
            found[f"{name}.{value.name}"] = value.number
        for field in getattr(item, "field", ()):
            found[f"{name}.{field.name}"] = {
                "number": field.number,
                "type": (field.label, field.type, field.type_name),
                "packed": field.options.packed or not field.options.HasField("packed"),
                "oneof": field.HasField("oneof_index") and item.oneof_decl[field.oneof_index].name,
                "in_map": item.options.map_entry,
            }
            if field.type_name and field.type_name not in reached:
                reached.append(field.type_name)
    return found


def test_the_descriptors_agree_with_tensorflow(processes, tmp_path):
    version = processes.start(PROGRAMS / "descriptors.py", tmp_path / "theirs").output()
    ours, theirs = facts(PROTOS / "descriptors.binpb"), facts(tmp_path / "theirs")
    assert len(theirs) > 250
    if tuple(map(int, version.split(".")[:2])) < REGENERATED_FROM:
        ours = {name: ours.get(name) for name in theirs}  # An older release lacks the newer fields.
    assert ours == theirs, "if TensorFlow has gained fields, run `make protos`"


def test_the_proto_files_compile_to_those_descriptors(tmp_path):
    protoc, out = require(shutil.which("protoc"), "protoc"), tmp_path / "compiled"
    subprocess.run(
        [protoc, "-I", PROTOS, f"--descriptor_set_out={out}", *PROTOS.rglob("*.proto")], check=True
    )
    assert facts(out) == facts(PROTOS / "descriptors.binpb")
