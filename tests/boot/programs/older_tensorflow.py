"""Starts a task with the schema of a TensorFlow from before `tfrt_use_ifrt`, and then crashes."""

import sys
from types import SimpleNamespace

import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool

import clusterbook.tensorflow as cbtf

pool = descriptor_pool.DescriptorPool()


def add_without_the_field(file):
    for dependency in file.dependencies:
        add_without_the_field(dependency)
    copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for nested in (nested for message in copy.message_type for nested in message.nested_type):
        for field in [field for field in nested.field if field.name == "tfrt_use_ifrt"]:
            nested.field.remove(field)
    pool.Add(copy)


add_without_the_field(tf.train.ServerDef.DESCRIPTOR.file)
tf.train.ServerDef = SimpleNamespace(
    DESCRIPTOR=pool.FindMessageTypeByName("tensorflow.ServerDef"), FromString=tf.train.ServerDef.FromString
)
cbtf.ClusterResolver(sys.argv[1])
raise RuntimeError("a crash")
