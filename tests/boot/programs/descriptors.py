"""Writes the installed TensorFlow's descriptors to a file, and prints its version."""

import sys
from pathlib import Path

import tensorflow as tf
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.protobuf import tensorflow_server_pb2, transport_options_pb2

files = {}


def add(file):
    files[file.name] = file.serialized_pb
    for dependency in file.dependencies:
        add(dependency)


add(tensorflow_server_pb2.DESCRIPTOR)
add(transport_options_pb2.DESCRIPTOR)
found = FileDescriptorSet()
for serialized in files.values():
    found.file.add().ParseFromString(serialized)
Path(sys.argv[1]).write_bytes(found.SerializeToString())
print(tf.__version__)
