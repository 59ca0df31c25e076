import json
import sys

import tensorflow as tf

import clusterbook
import clusterbook.tensorflow as cbtf

name, other = sys.argv[1:]
seen = {}


def refusal(call):
    try:
        call()
    except (clusterbook.ClusterbookError, tf.errors.OpError) as error:
        return str(error)
    return None


def read_from(job):
    with tf.device("/job:ps/task:0"):
        variable = tf.Variable(5)
    with tf.device(f"/job:{job}/task:0"):
        return int(tf.function(lambda: variable + 1)())


seen["unpinned"] = refusal(lambda: cbtf.connect(name))
seen["version"] = cbtf.connect(name, launch="run-1").version
seen["local_cpus"] = sum("/job:" not in device.name for device in tf.config.list_logical_devices("CPU"))
with tf.device("/job:worker/task:0"):
    seen["device"] = (tf.constant(6) * 7).device
seen["from_ps"] = read_from("ps")
seen["from_worker"] = refusal(lambda: read_from("worker"))
seen["other_options"] = refusal(lambda: cbtf.start_server(other, ref=1))
seen["session_cpus"] = cbtf.session_config(name).device_count["CPU"]
print(json.dumps(seen))
