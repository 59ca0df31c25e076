"""worker/1, listening behind the forwarder that stands at its address."""

import sys

import tensorflow as tf

import clusterbook

server_def = tf.train.ServerDef.FromString(clusterbook.fetch(sys.argv[1], "worker", 1).server_def)
server_def.port = int(sys.argv[2])
server = tf.distribute.Server(server_def)
print("serving")
server.join()
