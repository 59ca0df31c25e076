"""Real TensorFlow, booted from stored clusters."""

import re
from pathlib import Path

from tests.boot.support import EXAMPLES, PROGRAMS, forwarder, loopback, port_of
from tests.support.cases import server_def
from tests.support.servers import eventually, free_port

TUNED = {
    "default_session_config": {"rpc_options": {"num_channels_per_target": 4, "compression_algorithm": "gzip"}}
}


def task(job, index, **more):
    return {"CLUSTERBOOK_JOB": job, "CLUSTERBOOK_INDEX": index, "CLUSTERBOOK_LAUNCH": "run-1", **more}


def connections_to(address):
    """Established TCP connections, as the kernel lists them."""
    rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
    return len({row[1] for row in rows if row[2].endswith(f":{port_of(address):04X}") and row[3] == "01"})


def test_two_tasks_boot_over_plain_http_and_one_runs_an_op_on_the_other(sqlite_server, processes, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    processes.start(EXAMPLES / "two_tasks.py", name, 1, "run-1")
    output = processes.start(EXAMPLES / "two_tasks.py", name, 0, "run-1").output()
    assert "6 x 7 = 42, computed on /job:worker/replica:0/task:1/" in output


def test_the_demo_trains_an_unchanged_script_across_an_edit(processes):
    assert "clusterbook" not in (EXAMPLES / "train.py").read_text().lower()
    demo = processes.start(EXAMPLES / "demo.py")
    output = demo.output()
    for index in (0, 1):
        assert f"worker/{index} learnt y = 3.00x + 2.00 with 2 replicas" in output
    assert '"task":{"type":"worker","index":1}' in output
    assert "Using the local copy" in demo.err.read_text()


def test_multi_worker_trains_on_one_version_with_its_channels(sqlite_server, processes, name):
    workers = loopback(3)
    sqlite_server.admin.save(name, server_def(TUNED, worker=workers[:2]), strategy="multi_worker")
    first = processes.start(PROGRAMS / "multi_worker.py", name, **task("worker", 0))
    first.prints("version 1")
    sqlite_server.admin.save(name, server_def(worker=workers[::-1]))
    second = processes.start(PROGRAMS / "multi_worker.py", name, **task("worker", 1))
    for worker in (first, second):
        worker.prints("learnt y = 3.00x + 2.00 with 2 replicas")
    assert connections_to(workers[1]) == 4
    assert "version 1" in second.out.read_text()
    assert '"latest" is now version 2' in second.err.read_text()


def test_parameter_server_trains_and_a_worker_restarts_in_an_outage(own_server, processes, name):
    jobs = {job: loopback(1) for job in ("chief", "worker", "ps")}
    own_server.admin.save(name, server_def(**jobs), strategy="parameter_server")

    def start(program, job):
        return processes.start(PROGRAMS / program, name, **task(job, 0, CLUSTERBOOK_URL=own_server.url))

    start("serve.py", "ps")
    worker, chief = start("serve.py", "worker"), start("coordinator.py", "chief")
    chief.stdin.write(b"3\n")
    chief.prints("slope 3.00 on /job:ps/")

    own_server.kill()
    worker.end()
    restarted = start("serve.py", "worker")
    restarted.prints("serving")
    assert "Using the local copy" in restarted.err.read_text()
    chief.stdin.write(b"5\n")
    chief.prints("slope 5.00 on /job:ps/")


def test_channels_are_connections_and_gzip_shrinks_requests(sqlite_server, processes, name):
    port, seen = free_port(), {}
    with forwarder(port) as between:
        workers = [*loopback(1), between.address]
        sqlite_server.admin.save(name, server_def(worker=workers))
        sqlite_server.admin.save(name, server_def(TUNED, worker=workers))
        processes.start(PROGRAMS / "receiver.py", name, port).prints("serving")
        # Nothing listens at this proxy, so the tasks meet only if they go around it.
        proxy = {"grpc_proxy": f"http://127.0.0.1:{free_port()}", "no_grpc_proxy": ""}
        for version in (1, 2):
            processes.start(PROGRAMS / "sender.py", name, version, **proxy).output()
            seen[version] = len(between.connections), sum(between.sent)
            between.connections.clear()
            between.sent.clear()
    print(f"connections, and bytes sent: {seen[1]} by default, {seen[2]} with the options")
    assert (seen[1][0], seen[2][0]) == (1, 4)
    assert seen[1][1] > 1_000_000 > 3 * seen[2][1]


def test_a_driver_connects_with_the_stored_config_and_filters(sqlite_server, processes, name):
    options = {
        "default_session_config": {"device_count": {"CPU": 3}},
        "cluster_device_filters": {
            "jobs": [{"name": "worker", "tasks": {"0": {"device_filters": ["/job:localhost"]}}}]
        },
    }
    sqlite_server.admin.save(name, server_def(options, worker=loopback(1), ps=loopback(1)))
    sqlite_server.admin.save(f"{name}-other", server_def(TUNED, worker=loopback(1)))
    for job in ("worker", "ps"):
        processes.start(PROGRAMS / "serve.py", name, **task(job, 0))
    seen = processes.start(PROGRAMS / "driver.py", name, f"{name}-other").json()
    assert re.search("--launch.*--ref 1", seen["unpinned"])
    assert (seen["version"], seen["local_cpus"], seen["session_cpus"], seen["from_ps"]) == (1, 3, 3, 6)
    assert seen["device"].startswith("/job:worker/")
    assert "/job:ps" in seen["from_worker"], "the worker's filters should hide the ps from it"
    assert "already started TensorFlow with other options" in seen["other_options"]
    eventually(lambda: not sqlite_server.admin.get(f"/clusters/{name}/launches/run-1").json()["missing"])


def test_helpers_refuse_to_lose_options_after_an_op(sqlite_server, processes, name):
    address = loopback(1)
    sqlite_server.admin.save(name, server_def(TUNED, worker=address))
    sqlite_server.admin.save(f"{name}-plain", server_def(worker=address))
    seen = processes.start(PROGRAMS / "too_late.py", name, f"{name}-plain").json()
    assert ["already run an op" in refusal for refusal in seen["refusals"]] == [True] * 3
    assert seen["target"].endswith(f":{port_of(address[0])}")


def test_helpers_refuse_to_lose_options_after_a_server_of_the_programs_own(sqlite_server, processes, name):
    sqlite_server.admin.save(name, server_def(TUNED, worker=loopback(1)))
    program = f"""
import tensorflow as tf, clusterbook, clusterbook.tensorflow as cbtf
own = tf.distribute.Server.create_local_server()
try:
    cbtf.start_server("{name}")
except clusterbook.Conflict as error:
    print(error)
"""
    assert "already opened a server" in processes.start("-c", program).output()
