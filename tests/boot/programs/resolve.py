"""What TensorFlow's own resolver makes of each TF_CONFIG."""

import json
import os
import sys

import tensorflow as tf

seen = []
for os.environ["TF_CONFIG"] in sys.argv[1:]:
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    jobs = {job.name: dict(job.tasks) for job in resolver.cluster_spec().as_cluster_def().job}
    seen.append({"jobs": jobs, "task": [resolver.task_type, resolver.task_id], "master": resolver.master()})
print(json.dumps(seen))
