"""A tour on this machine: store a cluster, train from it across an edit, and boot through an outage.

`make demo` runs it. It has a server of its own, and leaves nothing behind.
"""

import os
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import clusterbook

TRAIN = Path(__file__).with_name("train.py")


def main():
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="clusterbook-demo-")))
        port, *task_ports = free_ports(4)
        workers = [f"127.0.0.1:{task_port}" for task_port in task_ports]
        url, token = f"http://127.0.0.1:{port}", secrets.token_urlsafe()
        for inherited in [name for name in os.environ if name.startswith("CLUSTERBOOK_")]:
            del os.environ[inherited]
        os.environ.update(
            CLUSTERBOOK_URL=url,
            CLUSTERBOOK_TOKEN=token,
            CLUSTERBOOK_ADMIN_TOKEN=token,
            CLUSTERBOOK_DATA_DIR=str(folder / "data"),
            CLUSTERBOOK_CACHE_DIR=str(folder / "cache"),
            no_proxy="127.0.0.1",
        )

        def start(words, *more, log=None):
            print(" ".join(["   $ clusterbook", words, *(Path(path).name for path in more)]), flush=True)
            errors = cleanup.enter_context((folder / log).open("w")) if log else None
            command = [sys.executable, "-m", "clusterbook", *words.split(), *more]
            process = cleanup.enter_context(subprocess.Popen(command, stderr=errors))
            cleanup.callback(process.kill)
            process.log = log and folder / log
            return process

        def worker(index):
            words = f"run demo --job worker --index {index} --launch run-1 --"
            return start(words, sys.executable, TRAIN, log=f"worker-{index}.log")

        say("1. Start a throwaway server, and store a cluster of two workers.")
        server = start(f"serve --port {port}", log="server.log")
        client = cleanup.enter_context(clusterbook.Client())
        wait_for(client.whoami, server)
        first = client.clusters.save(
            "demo", {"worker": workers[:2]}, strategy="multi_worker", message="Two workers"
        )

        say("2. Start worker 0. train.py is plain TensorFlow, and its fetch pins the launch to version 1.")
        tasks = [worker(0)]
        wait_for(lambda: client.launch("demo", "run-1"), tasks[0])

        say("3. Before worker 1 starts, the cluster gains a third worker. Mixed versions would never train.")
        client.clusters.save("demo", {"worker": workers}, base=first, message="Add a worker")
        finish(start("diff demo"))

        say("4. Start worker 1. It gets version 1 all the same, and the two fit y = 3x + 2.")
        tasks.append(worker(1))
        finish(*tasks)
        finish(start("launches demo"))

        say("5. Stop the server. A restarted task still gets its definition, from the copy on its disk.")
        server.terminate()
        server.wait()
        finish(start("fetch demo --job worker --index 1 --launch run-1 --as tf_config"))
        say("Done. `make run` starts a server to keep, with the dashboard.")


def say(text):
    print(f"\n{text}", flush=True)


def free_ports(count):
    """Below the ephemeral range, where an outgoing connection could take one first."""
    ports = set()
    while len(ports) < count:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", random.randrange(10_000, 32_000))) as probe,
        ):
            ports.add(probe.getsockname()[1])
    return sorted(ports)


def wait_for(request, process):
    while process.poll() is None:
        with suppress(clusterbook.Unavailable, clusterbook.NotFound):
            return request()
        time.sleep(0.1)
    return fail(process)


def finish(*processes):
    # All are watched at once, since a worker waits for ever for a peer that has failed.
    while (statuses := [process.poll() for process in processes]) != [0] * len(processes):
        for process, status in zip(processes, statuses, strict=True):
            if status:
                fail(process)
        time.sleep(0.1)


def fail(process):
    sys.exit(f"{process.log.read_text() if process.log else ''}That ended with status {process.returncode}.")


if __name__ == "__main__":
    main()
