"""Starts a server from each ServerDef in a file, and asks TensorFlow's parser about each device name."""

import json
import os
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager.context import context

sample = json.loads(Path(sys.argv[1]).read_text())
servers, refused = [], {}
for position, encoded in enumerate(sample["server_defs"]):
    server_def = tf.train.ServerDef.FromString(bytes.fromhex(encoded))
    print(server_def, file=sys.stderr, flush=True)  # Some faults abort the process.
    try:
        servers.append(tf.distribute.Server(server_def))
    except tf.errors.OpError as error:
        refused[position] = error.message


def parses(text):
    # The C++ parser, which filters go through too. A bad filter would abort the process.
    try:
        context().ensure_initialized()
        pywrap_tfe.TFE_Py_Execute(context()._handle, text, "NoOp", [], (), 0)
    except Exception as error:
        return "Malformed device specification" not in str(error)
    return True


print(
    json.dumps(
        {"started": len(servers), "refused": refused, "parses": {t: parses(t) for t in sample["names"]}}
    )
)
sys.stdout.flush()
os._exit(0)  # A server cannot be stopped.
