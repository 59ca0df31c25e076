"""worker/0: sends worker/1 a graph that holds a megabyte, and runs it until every channel is used."""

import sys

import numpy as np
import tensorflow as tf

import clusterbook.tensorflow as cbtf

server = cbtf.start_server(sys.argv[1], job="worker", index=0, ref=sys.argv[2])
values = np.random.default_rng(0).integers(0, 16, 250_000, dtype=np.int32)
with tf.Graph().as_default(), tf.compat.v1.Session(server.target) as session:
    with tf.device("/job:worker/task:1"):
        factor = tf.compat.v1.placeholder(tf.int32)
        total = tf.reduce_sum(factor * tf.constant(values))
    for _ in range(8):
        assert session.run(total, {factor: 2}) == 2 * values.sum()
