import sys

import tensorflow as tf

import clusterbook.tensorflow as cbtf

cbtf.session_config(sys.argv[1])  # It must not need the addresses, which may still be open.
strategy = tf.distribute.ParameterServerStrategy(cbtf.ClusterResolver(sys.argv[1]))
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    slope = tf.Variable(0.0)


def learn(target):
    x = tf.linspace(-1.0, 1.0, 16)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((slope * x - target * x) ** 2)
    slope.assign_sub(0.8 * tape.gradient(loss, slope))


step = tf.function(lambda target: strategy.run(learn, (target,)))
for line in sys.stdin:
    for _ in range(15):
        coordinator.schedule(step, (float(line),))
    coordinator.join()
    print(f"slope {slope.numpy():.2f} on {slope.device}")
