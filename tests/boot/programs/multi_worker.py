import sys

import tensorflow as tf
from train import train

import clusterbook.tensorflow as cbtf

tf.config.list_physical_devices()  # Many programs begin so, and the stored config must still act.
resolver = cbtf.ClusterResolver(sys.argv[1])
print(f"version {resolver.task.version}")
train(tf.distribute.MultiWorkerMirroredStrategy(resolver))
sys.stdin.read()  # The test counts connections meanwhile.
