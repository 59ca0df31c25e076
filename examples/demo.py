"""A tour on this machine: store a cluster once, train on it, and see a failure named in a sentence.

`make demo` runs it. It has a server of its own, and leaves nothing behind.
"""

import json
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
        port, chief_port = free_ports(2)
        cluster = {"chief": [f"*:{chief_port}"], "worker": ["*+"]}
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

        def task(launch, rank, size):
            words = f"run demo --launch {launch} --index {rank} --size {size} --"
            return start(words, sys.executable, TRAIN, log=f"{launch}-{rank}.log")

        say("1. Start a throwaway server, and store a cluster that names no machine.")
        server = start(f"serve --port {port}", log="server.log")
        client = cleanup.enter_context(clusterbook.Client())
        wait_for(client.whoami, server)
        print(f"   {json.dumps(cluster)}")
        client.clusters.save("demo", cluster, strategy="multi_worker", message="A chief, and the rest")

        say("2. Launch it as three tasks. Under Slurm this is one line: srun clusterbook run demo -- ...")
        say("   They find each other, and train.py, which is plain TensorFlow, fits y = 3x + 2.")
        finish(*[task("run-1", rank, 3) for rank in range(3)])
        finish(start("launches demo run-1"))

        say("3. Launch it again as two, while another process has the chief's port.")
        with socket.create_server(("127.0.0.1", chief_port)):
            failing = [task("run-2", rank, 2) for rank in range(2)]
            say("   TensorFlow would hang. Here no program starts, and every task says why:")
            for process in failing:
                process.wait()
                print(f"   {process.log.read_text().splitlines()[-1]}", flush=True)
        finish(start("launches demo run-2"))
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
