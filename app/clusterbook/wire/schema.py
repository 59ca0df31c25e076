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
    return _class(f"tensorflow.{name}", listed=False)()


def parse(name: str, trusted: bytes) -> Message:
    """Decodes bytes that Clusterbook wrote. Input from outside goes through `formats.read`."""
    message = new(name)
    message.ParseFromString(trusted)
    return message


def listed_twin(message: Message) -> Message:
    """An empty message with the same wire format, in which each map is a plain list of entries.

    A real map forgets the order of its keys and keeps only the last of two equal ones. The twin keeps both.
    """
    return _class(message.DESCRIPTOR.full_name, listed=True)()


def is_repeated(field: Field) -> bool:
    # protobuf 4 has only `label`, and protobuf 7 only `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


@cache
def map_value(field: Field) -> Field | None:
    """The field of a map's values, or None if this is not a map. Works on a twin's fields too."""
    if field.message_type is None:
        return None
    entry = _class(field.message_type.full_name, listed=False).DESCRIPTOR
    return field.message_type.fields_by_name["value"] if entry.GetOptions().map_entry else None


def sorted_map(container: Any) -> dict[Any, Any]:
    keys = sorted(container)
    return dict(zip(keys, map(container.__getitem__, keys), strict=True))


@cache
def _class(full_name: str, listed: bool) -> Any:
    return GetMessageClass(_pool(listed).FindMessageTypeByName(full_name))


@cache
def _pool(listed: bool) -> Any:
    pool: Any = DescriptorPool()
    for file in FileDescriptorSet.FromString((folder("protos") / "descriptors.binpb").read_bytes()).file:
        if listed:
            _list_maps(file.message_type)
        pool.AddSerializedFile(file.SerializeToString())
    return pool


def _list_maps(messages: Iterable[DescriptorProto]) -> None:
    for message in messages:
        _list_maps(message.nested_type)
        if message.options.map_entry:
            message.ClearField("options")
            # As members of a oneof, key and value are written even when they are zero.
            for index, field in enumerate(message.field):
                message.oneof_decl.add(name=f"has_{field.name}")
                field.oneof_index = index
