"""Message classes, from private pools: the default pool belongs to TensorFlow, if it is imported too."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from clusterbook.resources import folder

# The classes are made at run time, so a type checker cannot know their fields.
Message: TypeAlias = Any
Field: TypeAlias = Any


def new(name: str) -> Message:
    """An empty message, such as `new("ServerDef")`."""
    return _CLASSES[f"tensorflow.{name}"]()


def parse(name: str, trusted: bytes) -> Message:
    """Decodes bytes that Clusterbook wrote. Input from outside goes through `formats.read`."""
    message = new(name)
    message.ParseFromString(trusted)
    return message


def listed_twin(message: Message) -> Message:
    """An empty message with the same wire format, in which each map is a plain list of entries.

    A real map forgets the order of its keys and keeps only the last of two equal ones. The twin keeps both.
    """
    return _TWINS[message.DESCRIPTOR.full_name]()


@cache
def is_repeated(field: Field) -> bool:
    # protobuf 4 has only `label`, and protobuf 7 only `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


@cache
def map_value(field: Field) -> Field | None:
    """The field of a map's values, or None if this is not a map. Works on a twin's fields too."""
    if field.message_type is None:
        return None
    entry = _CLASSES[field.message_type.full_name].DESCRIPTOR
    return field.message_type.fields_by_name["value"] if entry.GetOptions().map_entry else None


def sorted_map(container: Any) -> dict[Any, Any]:
    keys = sorted(container)
    return dict(zip(keys, map(container.__getitem__, keys), strict=True))


def _load_classes(listed: bool) -> dict[str, Any]:
    pool: Any = DescriptorPool()
    pending = []
    for file in FileDescriptorSet.FromString((folder("protos") / "descriptors.binpb").read_bytes()).file:
        if listed:
            _list_maps(file.message_type)
        pool.AddSerializedFile(file.SerializeToString())
        pending += pool.FindFileByName(file.name).message_types_by_name.values()
    classes = {}
    while pending:
        descriptor = pending.pop()
        classes[descriptor.full_name] = GetMessageClass(descriptor)
        pending += descriptor.nested_types
    return classes


def _list_maps(messages: Iterable[DescriptorProto]) -> None:
    for message in messages:
        _list_maps(message.nested_type)
        if message.options.map_entry:
            message.ClearField("options")
            # As members of a oneof, key and value are written even when they are zero.
            for index, field in enumerate(message.field):
                message.oneof_decl.add(name=f"has_{field.name}")
                field.oneof_index = index


# Made on import: two threads that each made them on first use would get classes that do not mix.
_CLASSES, _TWINS = _load_classes(listed=False), _load_classes(listed=True)
