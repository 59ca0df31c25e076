"""Two TensorFlow tasks boot over plain HTTP, with no Clusterbook client, and one runs an op on the other.

Store a cluster with two workers, set CLUSTERBOOK_URL and CLUSTERBOOK_TOKEN, and start both:

    python examples/two_tasks.py NAME 1 run-1 &
    python examples/two_tasks.py NAME 0 run-1

The launch id, run-1, keeps both on one version. Task 1 serves until it is stopped.
"""

import os
import sys
from urllib.request import Request, urlopen

import tensorflow as tf

name, index, launch = sys.argv[1], int(sys.argv[2]), sys.argv[3]
url = os.environ.get("CLUSTERBOOK_URL", "http://127.0.0.1:8422")
request = Request(
    f"{url}/api/v1/clusters/{name}/tasks/worker/{index}?launch={launch}",
    headers={"Authorization": f"Bearer {os.environ['CLUSTERBOOK_TOKEN']}"},
)
with urlopen(request) as response:
    server_def = tf.train.ServerDef.FromString(response.read())

# Otherwise gRPC sends the tasks' traffic to http_proxy, if that is set.
os.environ.setdefault("TF_GRPC_DEFAULT_OPTIONS", "grpc.enable_http_proxy=0")
server = tf.distribute.Server(server_def)
if index != 0:
    server.join()

with tf.Graph().as_default(), tf.compat.v1.Session(server.target) as session:
    with tf.device("/job:worker/task:1"):
        number = tf.compat.v1.placeholder(tf.int32)
        product = tf.multiply(number, 7, name="product")
    trace = tf.compat.v1.RunMetadata()
    answer = session.run(product, {number: 6}, tf.compat.v1.RunOptions(output_partition_graphs=True), trace)
    device = next(
        node.device for part in trace.partition_graphs for node in part.node if node.name == "product"
    )
    print(f"6 x 7 = {answer}, computed on {device}")
