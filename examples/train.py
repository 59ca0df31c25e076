"""Fits y = 3x + 2 with MultiWorkerMirroredStrategy. It reads TF_CONFIG, and nothing else."""

import tensorflow as tf


def train(strategy):
    with strategy.scope():
        slope, offset = (tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM) for _ in range(2))

    def learn():
        # Each replica sees its own stretch of the line, and the updates are summed across them.
        start = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.float32)
        x = (start + tf.linspace(0.0, 1.0, 16)) * 2 / strategy.num_replicas_in_sync - 1
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((slope * x + offset - (3 * x + 2)) ** 2) / strategy.num_replicas_in_sync
        for variable, gradient in zip((slope, offset), tape.gradient(loss, (slope, offset)), strict=True):
            variable.assign_sub(0.4 * gradient)

    step = tf.function(lambda: strategy.run(learn))
    for _ in range(40):
        step()
    print(
        f"{strategy.cluster_resolver.task_type}/{strategy.cluster_resolver.task_id} learnt "
        f"y = {slope.numpy():.2f}x + {offset.numpy():.2f} with {strategy.num_replicas_in_sync} replicas\n",
        end="",  # Written apart, the line's end could come after another task's line.
        flush=True,
    )


if __name__ == "__main__":
    train(tf.distribute.MultiWorkerMirroredStrategy())
