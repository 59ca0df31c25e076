import json
import sys

import tensorflow as tf

import clusterbook
import clusterbook.tensorflow as cbtf

with_options, without = sys.argv[1:]
tf.constant(1) + 1
refusals = []
for helper in (cbtf.ClusterResolver, cbtf.start_server, cbtf.connect):
    try:
        helper(with_options, job="worker")
    except clusterbook.Conflict as error:
        refusals.append(str(error))
print(json.dumps({"refusals": refusals, "target": cbtf.start_server(without).target}))
