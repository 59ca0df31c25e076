"""Stands in for a training script: it binds its address, and adds up a number from every task.

Like TensorFlow, it trusts whoever is at an address. If the file HOLD names is there, it waits until it goes.
"""

import json
import os
import socket
import time
from pathlib import Path

config = json.loads(os.environ["TF_CONFIG"])
job, index = config["task"]["type"], config["task"]["index"]
addresses = [address.split(":") for tasks in config["cluster"].values() for address in tasks]
own_port = int(config["cluster"][job][index].split(":")[1])

with socket.create_server(("", own_port)) as listener:
    for host, port in addresses:
        while True:
            try:
                with socket.create_connection((host, int(port))) as peer:
                    peer.sendall(os.environ.get("NUMBER", "1").encode())
                break
            except ConnectionRefusedError:
                time.sleep(0.1)
    total = 0
    for _ in addresses:
        with listener.accept()[0] as caller:
            total += int(caller.recv(100))
    launch = os.environ["CLUSTERBOOK_LAUNCH"]
    print(f"{job}/{index} of {launch} on {socket.gethostname()} has {total}\n", end="", flush=True)
    while "HOLD" in os.environ and Path(os.environ["HOLD"]).exists():
        time.sleep(0.1)
