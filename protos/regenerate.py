"""Rewrites the .proto files here, and descriptors.binpb, from the installed TensorFlow: `make protos`.

TensorFlow's wheel has no .proto files, but its descriptors hold every name, number and type.
"""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

HEADER = """\
// Written by protos/regenerate.py from TensorFlow's descriptors. Do not edit.
// Names, numbers and types: Copyright The TensorFlow Authors, Apache License 2.0.
"""


def reachable(message: Descriptor, found: dict[str, Descriptor | EnumDescriptor]) -> None:
    found[message.full_name] = message
    for field in message.fields:
        if field.enum_type:
            found[field.enum_type.full_name] = field.enum_type
        elif field.message_type and field.message_type.full_name not in found:
            reachable(field.message_type, found)


def descriptor_set() -> FileDescriptorSet:
    """What ServerDef and RecvBufRespExtra reach, each file after those that it imports."""
    from tensorflow.core.protobuf.tensorflow_server_pb2 import ServerDef
    from tensorflow.core.protobuf.transport_options_pb2 import RecvBufRespExtra

    found: dict[str, Descriptor | EnumDescriptor] = {}
    files: dict[str, FileDescriptorProto] = {}

    def add(source: FileDescriptor) -> None:
        if source.name in files:
            return
        whole = FileDescriptorProto.FromString(source.serialized_pb)
        file = FileDescriptorProto(name=source.name, package=whole.package, syntax="proto3")
        file.message_type.extend(m for m in whole.message_type if f"{whole.package}.{m.name}" in found)
        file.enum_type.extend(e for e in whole.enum_type if f"{whole.package}.{e.name}" in found)
        for message in file.message_type:
            strip(message)
        for enum in file.enum_type:
            strip_enum(enum)
        used = {
            (field.message_type or field.enum_type).file.name  # type: ignore[union-attr]
            for item in found.values()
            if item.file.name == source.name and isinstance(item, Descriptor)
            for field in item.fields
            if field.message_type or field.enum_type
        }
        for name in sorted(used - {source.name}):
            add(source.pool.FindFileByName(name))
            file.dependency.append(name)
        files[source.name] = file

    for root in (ServerDef.DESCRIPTOR, RecvBufRespExtra.DESCRIPTOR):
        reachable(root, found)
        add(root.file)
    return FileDescriptorSet(file=files.values())


def strip(message: DescriptorProto) -> None:
    """Drops what does not reach the wire. Every repeated number is packed, as proto3 does by default."""
    message.ClearField("reserved_range")
    message.ClearField("reserved_name")
    for field in message.field:
        field.ClearField("options")
        field.ClearField("json_name")
    for nested in message.nested_type:
        strip(nested)
    for enum in message.enum_type:
        strip_enum(enum)


def strip_enum(enum: EnumDescriptorProto) -> None:
    enum.ClearField("reserved_range")
    enum.ClearField("reserved_name")
    for value in enum.value:
        value.ClearField("options")


def block(opening: str, lines: list[str]) -> str:
    return f"{opening} {{\n" + indent("\n".join(lines), "  ") + "\n}"


def type_text(field: FieldDescriptorProto) -> str:
    return field.type_name or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def enum_text(enum: EnumDescriptorProto) -> str:
    return block(f"enum {enum.name}", [f"{value.name} = {value.number};" for value in enum.value])


def field_text(field: FieldDescriptorProto, message: DescriptorProto) -> str:
    entry = next((m for m in message.nested_type if field.type_name.endswith(f".{m.name}")), None)
    if entry and entry.options.map_entry:
        kind = f"map<{type_text(entry.field[0])}, {type_text(entry.field[1])}>"
    else:
        kind = ("repeated " if field.label == field.LABEL_REPEATED else "") + type_text(field)
    return f"{kind} {field.name} = {field.number};"


def message_text(message: DescriptorProto) -> str:
    lines = [enum_text(enum) for enum in message.enum_type]
    lines += [message_text(nested) for nested in message.nested_type if not nested.options.map_entry]
    lines += [field_text(field, message) for field in message.field if not field.HasField("oneof_index")]
    for index, oneof in enumerate(message.oneof_decl):
        members = [f for f in message.field if f.HasField("oneof_index") and f.oneof_index == index]
        lines.append(block(f"oneof {oneof.name}", [field_text(field, message) for field in members]))
    return block(f"message {message.name}", lines)


def file_parts(file: FileDescriptorProto) -> Iterator[str]:
    yield f'{HEADER}syntax = "proto3";'
    yield f"package {file.package};"
    if file.dependency:
        yield "\n".join(f'import "{name}";' for name in file.dependency)
    outer_class = Path(file.name).stem.title().replace("_", "") + "Protos"
    yield (
        "option java_multiple_files = true;\n"
        f'option java_outer_classname = "{outer_class}";\n'
        'option java_package = "org.tensorflow.proto";'
    )
    yield from map(enum_text, file.enum_type)
    yield from map(message_text, file.message_type)


def main() -> None:
    folder = Path(__file__).parent
    descriptors = descriptor_set()
    for stale in folder.rglob("*.proto"):
        stale.unlink()
    for file in descriptors.file:
        path = folder / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join(file_parts(file)) + "\n")
    (folder / "descriptors.binpb").write_bytes(descriptors.SerializeToString())


if __name__ == "__main__":
    main()
