"""The roll call, from real tasks on this machine."""

import json
import signal
import socket
import sys
import time

import pytest

from tests.boot.support import board, board_when, forwarder, gateway, loopback, port_of
from tests.support.cases import server_def
from tests.support.roll_call import Launch
from tests.support.servers import eventually, free_port

STAY = ["sh", "-c", 'echo "$TF_CONFIG"; cat']


@pytest.fixture
def rank(tasks, name):
    def start(index, *options, launch="run-1", **more):
        return tasks.run(name, "--index", index, "--launch", launch, *options, **more)

    return start


def cluster_of(process):
    process.prints("cluster")
    return json.loads(process.out.read_text())["cluster"]


def one_cause(server, name, *processes):
    """Every task refused in the same words, started no program, and the board agrees."""
    (cause,) = {process.refusal() for process in processes}
    assert board_when("failed", server, name)["cause"] == cause
    return cause


def test_open_addresses_are_filled_alike_for_all_with_a_reader_token(server, rank, name):
    fixed, port = loopback(1), free_port()
    server.admin.save(name, {"chief": [f"*:{port}"], "worker": ["*+"], "ps": fixed})
    reader = {"CLUSTERBOOK_URL": server.url, "CLUSTERBOOK_TOKEN": server.token("reader")}
    first = rank(0, "--size", 4, "--host", "localhost", **reader)
    first.says("waiting for worker/0, worker/1, ps/0 to join")
    others = [rank(index, CLUSTERBOOK_SIZE=4, CLUSTERBOOK_PORTS="9000-9099", **reader) for index in (1, 2, 3)]
    configs = [json.loads(process.json()["TF_CONFIG"]) for process in (first, *others)]
    cluster = configs[0]["cluster"]
    assert [config["cluster"] for config in configs] == [cluster] * 4
    assert [config["task"]["type"] for config in configs] == ["chief", "worker", "worker", "ps"]
    assert (cluster["chief"], cluster["ps"]) == ([f"localhost:{port}"], fixed)
    assert len({address for address in cluster["worker"] if address.startswith("127.0.0.1:90")}) == 2
    assert [task["exit_code"] for task in board_when("succeeded", server, name)["tasks"]] == [0] * 4


def test_the_program_can_bind_its_port_with_no_socket_options(sqlite_server, rank, name):
    workers = loopback(2)
    sqlite_server.admin.save(name, {"worker": workers})
    code = "import socket, sys; socket.socket().bind(('127.0.0.1', int(sys.argv[1])))"
    for process in [rank(i, program=[sys.executable, "-c", code, port_of(workers[i])]) for i in (0, 1)]:
        process.output()


def test_a_task_that_hears_the_verdict_late_does_not_answer_for_its_program(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    port = free_port()
    with gateway(sqlite_server) as late:
        late.withheld = b'"proved"'
        rank(0, CLUSTERBOOK_URL=late.url, CLUSTERBOOK_PORTS=port)
        cluster_of(rank(1, program=STAY))
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def test_a_taken_port_is_told_to_every_task_and_a_late_one(sqlite_server, rank, name):
    workers = loopback(3)
    sqlite_server.admin.save(name, {"worker": workers})
    first = rank(0)
    with socket.create_server(("127.0.0.1", port_of(workers[1])), reuse_port=True):  # As gRPC binds it.
        second = rank(1)
        second.wait()
    late = rank(2)
    cause = one_cause(sqlite_server, name, first, second, late)
    late.says("had already failed when this task came")
    assert cause.startswith(f"worker/1 on {socket.gethostname()} ({workers[1]})")
    assert f"port {port_of(workers[1])} is taken" in cause


def test_a_port_stays_claimed_before_the_program_binds_it(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": loopback(1)})
    cluster_of(rank(0, launch="earlier", program=STAY))
    assert "taken by another Clusterbook task" in one_cause(sqlite_server, name, rank(0))
    assert "taken by another Clusterbook task" in rank(0, "--no-roll-call", launch="run-2").refusal()


def test_an_address_that_leads_to_the_wrong_task(sqlite_server, tasks, rank, name):
    elsewhere, port = loopback(2), free_port()
    sqlite_server.admin.save(f"{name}-other", {"worker": elsewhere})
    tasks.run(f"{name}-other", "--index", 0, "--launch", "theirs").says("waiting")
    with forwarder(port_of(elsewhere[0])) as wrong:
        sqlite_server.admin.save(name, server_def({"port": port}, worker=[wrong.address]))
        cause = one_cause(sqlite_server, name, rank(0))
    assert wrong.address in cause and 'of the launch "theirs"' in cause


def test_an_absent_task(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*", "*"]})
    patient = rank(0)
    patient.says("waiting")
    assert "worker/2" in one_cause(sqlite_server, name, patient, rank(1, "--wait", 1))


def test_a_program_that_is_not_found(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    first, second = rank(0), rank(1, program=["pyhton"])
    assert second.refusal(127) == one_cause(sqlite_server, name, first)
    assert 'the program "pyhton" is not found' in first.refusal()


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"CLUSTERBOOK_PORTS": "9-1"}, 'CLUSTERBOOK_PORTS is "9-1"'), ({"CLUSTERBOOK_HOST": "a b"}, "a b")],
)
def test_one_tasks_bad_setting_is_told_to_all(sqlite_server, rank, name, variables, words):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    assert words in one_cause(sqlite_server, name, rank(0), rank(1, **variables))


def test_a_task_that_is_stopped_while_it_waits_frees_the_others(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*", "*"]})
    first, second = rank(0), rank(1)
    second.says("waiting")
    while second.poll() is None:  # Neither `timeout` nor an impatient person stops at one signal.
        second.terminate()
        time.sleep(0.001)
    assert second.returncode == -signal.SIGTERM
    assert "was stopped" in one_cause(sqlite_server, name, first)


def test_a_run_that_was_killed_while_it_gathered_can_be_started_again_at_once(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    killed = rank(0)
    killed.says("waiting")
    killed.end()
    second = rank(1, program=STAY)
    second.says("Cannot reach worker/0")
    assert cluster_of(rank(0, program=STAY)) == cluster_of(second)


def test_a_task_that_the_failed_attempt_lacked_may_lead_the_next_run(sqlite_server, rank, name):
    workers = loopback(2)
    sqlite_server.admin.save(name, {"worker": workers})
    with socket.create_server(("127.0.0.1", port_of(workers[1]))):
        rank(1).refusal()
    with gateway(sqlite_server) as watched:
        first = rank(0, program=STAY, CLUSTERBOOK_URL=watched.url)
        eventually(lambda: len(watched.times) == 2)  # It has asked for its place, and is joining.
        rerun = Launch(sqlite_server.admin, name, "run-1").task(1)
        assert rerun.join(wait=50).headers["clusterbook-attempt"] == "2"
        assert cluster_of(first) == {"worker": workers}


def test_a_server_killed_in_the_middle_costs_only_time(own_server, rank, name):
    own_server.admin.save(name, {"worker": ["*", "*"]})
    first = rank(0, "--timeout", 1, program=STAY, CLUSTERBOOK_URL=own_server.url)
    first.says("waiting")
    own_server.kill()
    second = rank(1, program=STAY, CLUSTERBOOK_URL=own_server.url)
    first.says("Trying for another")
    own_server.start()
    assert cluster_of(first) == cluster_of(second)


def test_a_task_that_started_from_its_copy_joins_once_the_server_is_back(sqlite_server, tasks, rank, name):
    sqlite_server.admin.save(name, {"worker": loopback(2)})
    with gateway(sqlite_server) as front:
        tasks.run(name, "--index", 0, "--ref", 1, CLUSTERBOOK_URL=front.url).output()
        front.lasting = 503
        cut_off = rank(0, "--ref", 1, program=STAY, CLUSTERBOOK_URL=front.url)
        cluster_of(cut_off)
        other = rank(1, "--ref", 1)
        front.lasting = None
        other.output()
        cut_off.output()
    assert [task["exit_code"] for task in board_when("succeeded", sqlite_server, name)["tasks"]] == [0, 0]


def test_tasks_that_come_back_to_open_addresses_begin_the_next_attempt(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]}, strategy="multi_worker")
    for process in [rank(index, program=["false"]) for index in (0, 1)]:
        process.wait()
    sqlite_server.admin.save(name, {"worker": ["*"]})
    first = rank(0, program=STAY)
    first.says("waiting for worker/1")
    assert cluster_of(rank(1, program=STAY)) == cluster_of(first)
    assert (board(sqlite_server, name)["attempt"], board(sqlite_server, name)["version"]) == (2, 1)


@pytest.mark.parametrize("is_open", [True, False])
def test_a_worker_comes_back_at_once_to_its_address(sqlite_server, rank, name, is_open):
    jobs = {job: ["*"] if is_open else loopback(1) for job in ("chief", "worker", "ps")}
    sqlite_server.admin.save(name, jobs, strategy="parameter_server")
    _, worker, _ = (rank(index, program=STAY) for index in range(3))
    before = cluster_of(worker)
    worker.end()
    assert cluster_of(rank(1, program=STAY)) == before
    assert board(sqlite_server, name)["attempt"] == 1


@pytest.mark.parametrize(
    ("strategy", "options", "waits"),
    [
        ("server", ["--job", "worker", "--launch", "run-1"], False),
        ("server", ["--job", "worker", "--launch", "run-1", "--framework", "torch"], True),
        ("server", ["--launch", "run-1"], True),
        ("multi_worker", ["--job", "worker", "--launch", "run-1"], True),
        ("multi_worker", ["--job", "worker", "--launch", "run-1", "--no-roll-call"], False),
        ("multi_worker", ["--job", "worker", "--ref", 1], False),
    ],
)
def test_which_tasks_of_fixed_addresses_start_alone(sqlite_server, tasks, name, strategy, options, waits):
    sqlite_server.admin.save(name, {"worker": loopback(2)}, strategy=strategy)
    assert tasks.run(name, "--index", 0, "--wait", 1, *options).wait() == (1 if waits else 0)


def test_an_evaluator_with_a_fixed_address_is_not_waited_for(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*"], "evaluator": loopback(1)}, strategy="multi_worker")
    assert cluster_of(rank(0, program=STAY)) == cluster_of(rank(1, program=STAY))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--launch", "run-1", "--index", 0, "--size", 2, "--no-roll-call"], "only the roll call"),
        (["--ref", 1, "--index", 0, "--size", 2], "--launch"),
        (["--launch", "run-1", "--index", 0], "--size"),
        (["--launch", "run-1"], "1 or more tasks"),
    ],
)
def test_open_addresses_need_a_roll_call_a_launch_and_a_size(sqlite_server, tasks, name, options, words):
    sqlite_server.admin.save(name, {"worker": ["*+"]})
    assert words in tasks.run(name, *options).refusal()
    assert sqlite_server.admin.get(f"/clusters/{name}/launches").json()["items"] == []


def test_kubeflow_pods_know_themselves_from_tf_config_and_master_leads(sqlite_server, tasks, name):
    sqlite_server.admin.save(name, {"master": ["*"], "worker": ["*+"]})
    theirs = {"master": ["m:2222"], "worker": ["w0:2222", "w1:2222"]}
    pods = [
        tasks.run(
            *(name, "--launch", "run-1", "--framework", "torch"),
            TF_CONFIG=json.dumps({"cluster": theirs, "task": {"type": job, "index": index}}),
        )
        for job, index in [("master", 0), ("worker", 0), ("worker", 1)]
    ]
    assert [pod.json()["RANK"] for pod in pods] == ["0", "1", "2"]


def test_the_jobs_of_a_jobset_each_count_from_0(sqlite_server, tasks, name):
    sqlite_server.admin.save(name, {"ps": ["*"], "worker": ["*", "*"]})

    def pod(job, index, uid):
        return tasks.run(name, CLUSTERBOOK_JOB=job, JOB_COMPLETION_INDEX=index, CLUSTERBOOK_LAUNCH=uid)

    for process in [pod("ps", 0, "uid"), pod("worker", 0, "uid"), pod("worker", 1, "uid")]:
        process.output()
    two_replicas_of_one_job = [pod("worker", 0, "run-1"), pod("worker", 0, "run-1")]
    assert "worker/0" in one_cause(sqlite_server, name, *two_replicas_of_one_job)


@pytest.mark.parametrize(
    ("ending", "state", "code"),
    [
        ("sys.exit(main() or 3)", "failed", 3),
        ("main(); sys.exit('no data')", "failed", 1),
        ("main(); catch()", "succeeded", None),
    ],
)
def test_a_task_started_in_its_own_process_reports_its_status(
    sqlite_server, tasks, name, ending, state, code
):
    """The TensorFlow helpers start their tasks so."""
    sqlite_server.admin.save(name, {"worker": ["*"]})
    program = f"""
import contextlib, sys, threading
from clusterbook.client.launcher import in_process
def catch():
    with contextlib.suppress(SystemExit):
        sys.exit(2)
    threading.Thread(target=sys.exit, args=[2]).start()
def main():
    for _ in range(2):
        in_process.start("{name}", lambda task: [], launch="run-1")
{ending}"""
    process = tasks.spawn(sys.executable, "-c", program)
    assert process.wait() == (code or 0) and "Traceback" not in process.err.read_text()
    seen = board(sqlite_server, name)
    assert (seen["state"], seen["attempt"], seen["tasks"][0]["exit_code"]) == (state, 1, code)


def test_a_helper_inside_run_adds_its_notes_and_does_not_join_again(sqlite_server, rank, name):
    sqlite_server.admin.save(name, {"worker": ["*"]})
    code = f"from clusterbook.client.launcher.in_process import start; start('{name}', lambda _: ['A note.'])"
    rank(0, program=[sys.executable, "-c", code]).output()
    seen = board(sqlite_server, name)
    assert (seen["state"], seen["attempt"]) == ("succeeded", 1) and "A note." in str(seen["notes"])


@pytest.mark.parametrize("job", [[], ["--job", "worker"]])
@pytest.mark.parametrize(("step_size", "launch"), [(2, "slurm-7-0.3"), (1, "slurm-7-0")])
def test_a_step_that_holds_every_task_is_a_launch_though_indices_are_given(
    sqlite_server, tasks, name, job, step_size, launch
):
    sqlite_server.admin.save(name, {"worker": loopback(2)})
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 3, "SLURM_STEP_NUM_TASKS": step_size}
    pair = [tasks.run(name, *job, "--index", i, SLURM_PROCID=i % step_size, **step) for i in (0, 1)]
    assert [process.json()["CLUSTERBOOK_LAUNCH"] for process in pair] == [launch] * 2


def test_a_guessed_id_that_recurs_after_the_ref_has_moved_is_refused(sqlite_server, tasks, name):
    sqlite_server.admin.save(name, {"worker": ["*"]})
    mpi = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1, "PMIX_NAMESPACE": "prterun-node-1@1"}
    tasks.run(name, **mpi).output()
    sqlite_server.admin.save(name, {"chief": ["*"]})
    assert "--launch" in tasks.run(name, **mpi).refusal()
