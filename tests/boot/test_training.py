"""Real TensorFlow, booted from stored clusters."""

import re

from tests.boot.support import (
    EXAMPLES,
    PROGRAMS,
    PYTHON,
    PYTHONPATH,
    board_when,
    forwarder,
    loopback,
    port_of,
)
from tests.support.cases import server_def
from tests.support.processes import established_connections
from tests.support.servers import eventually, free_port

TUNED = {
    "default_session_config": {"rpc_options": {"num_channels_per_target": 4, "compression_algorithm": "gzip"}}
}


def task(job, index, **more):
    return {"CLUSTERBOOK_JOB": job, "CLUSTERBOOK_INDEX": index, "CLUSTERBOOK_LAUNCH": "run-1", **more}


def connections_to(address):
    return sum(remote.endswith(f":{port_of(address):04X}") for _, remote in established_connections())


def test_two_tasks_boot_over_plain_http_and_one_runs_an_op_on_the_other(sqlite_server, processes, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    processes.start(EXAMPLES / "two_tasks.py", name, 1, "run-1")
    output = processes.start(EXAMPLES / "two_tasks.py", name, 0, "run-1").output()
    assert "6 x 7 = 42, computed on /job:worker/replica:0/task:1/" in output


def test_the_demo_trains_an_unchanged_script_and_names_a_failure(processes):
    assert "clusterbook" not in (EXAMPLES / "train.py").read_text().lower()
    output = processes.start(EXAMPLES / "demo.py").output()
    for task_name in ("chief/0", "worker/0", "worker/1"):
        assert f"{task_name} learnt y = 3.00x + 2.00 with 3 replicas" in output
    assert len(re.findall(r"error: chief/0 .* is taken by another process", output)) == 2


def test_multi_worker_trains_on_one_version_with_its_channels(sqlite_server, processes, name):
    workers = loopback(3)
    sqlite_server.admin.save(name, server_def(TUNED, worker=workers[:2]), strategy="multi_worker")
    first = processes.start(PROGRAMS / "multi_worker.py", name, **task("worker", 0))
    first.says("waiting for worker/1")
    sqlite_server.admin.save(name, server_def(worker=workers[::-1]))
    # A helper inside `run` must not join a second time.
    program = [PYTHON, PROGRAMS / "multi_worker.py", name]
    second = processes.run(name, program=program, **task("worker", 1, PYTHONPATH=PYTHONPATH))
    for worker in (first, second):
        worker.prints("learnt y = 3.00x + 2.00 with 2 replicas")
    assert connections_to(workers[1]) == 4
    assert "version 1" in second.out.read_text()
    assert '"latest" is now version 2' in second.err.read_text()
    for worker in (first, second):
        worker.stdin.close()
    assert board_when("succeeded", sqlite_server, name)["attempt"] == 1


def test_parameter_server_trains_on_open_addresses_and_a_worker_rejoins(sqlite_server, processes, name):
    sqlite_server.admin.save(
        name, {"chief": ["*"], "worker": ["*"], "ps": ["*"]}, strategy="parameter_server"
    )
    processes.start(PROGRAMS / "serve.py", name, **task("ps", 0))
    worker = processes.start(PROGRAMS / "serve.py", name, **task("worker", 0))
    chief = processes.start(PROGRAMS / "coordinator.py", name, **task("chief", 0))
    chief.stdin.write(b"3\n")
    chief.prints("slope 3.00 on /job:ps/")
    worker.end()
    processes.start(PROGRAMS / "serve.py", name, **task("worker", 0)).prints("serving")
    chief.stdin.write(b"5\n")
    chief.prints("slope 5.00 on /job:ps/")
    chief.stdin.close()
    assert board_when("succeeded", sqlite_server, name)["attempt"] == 1


def test_a_helper_names_the_fields_that_its_tensorflow_lacks_and_reports_a_crash(
    sqlite_server, processes, name
):
    config = {"intra_op_parallelism_threads": 2, "experimental": {"tfrt_use_ifrt": True}}
    sqlite_server.admin.save(name, server_def({"default_session_config": config}, worker=["*"]))
    process = processes.start(PROGRAMS / "older_tensorflow.py", name, **task("worker", 0))
    note = "so they do nothing: default_session_config.experimental.tfrt_use_ifrt."
    process.says(note)
    seen = board_when("failed", sqlite_server, name)
    assert note in str(seen) and seen["tasks"][0]["exit_code"] == 1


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
