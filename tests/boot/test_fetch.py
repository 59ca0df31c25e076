"""`clusterbook.fetch` and `clusterbook fetch`: who a task is, and which version it gets."""

import json
import re
import subprocess
import sys

import pytest

import clusterbook
from clusterbook.launch_ids import LAUNCH_ID
from tests.support.cases import hosts, server_def

pytestmark = pytest.mark.usefixtures("environment")
SLURM = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "3", "SLURM_NTASKS": "4"}
STEP = SLURM | {"SLURM_CLUSTER_NAME": "lab", "SLURM_STEP_ID": "5"}
MPI = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "4", "PMIX_NAMESPACE": "prterun-node-5@1"}


@pytest.fixture
def cluster(sqlite_server, name):
    sqlite_server.admin.save(name, server_def(chief=["c:1"], worker=["w0:1", "w1:1,w1b:2"], ps={4: "p:1"}))
    return name


def test_a_task_has_the_served_bytes_and_describes_itself(sqlite_server, cluster):
    task = clusterbook.fetch(cluster, job="worker", index=1, replica=1)
    route = f"/clusters/{cluster}/tasks/worker/1?replica=1"
    assert task.server_def == sqlite_server.admin.get(route).content
    assert task.tf_config == sqlite_server.admin.get(f"{route}&as=tf_config").json()
    assert (task.version, task.job, task.index, task.rank, task.size) == (1, "worker", 1, 2, 4)
    assert (task.address, task.launch, task.from_copy) == ("w1b:2", None, False)


def test_fetching_imports_nothing_heavy(cluster, environment):
    code = f"import sys, clusterbook; clusterbook.fetch('{cluster}', 'ps', 4, ref=1); print(*sys.modules)"
    for _ in ("without a copy", "with one"):
        loaded = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()
        assert not {"google.protobuf", "fastapi", "pydantic", "sqlalchemy", "tensorflow"} & set(loaded)


@pytest.mark.parametrize(
    ("variables", "arguments", "expected"),
    [
        (
            {"CLUSTERBOOK_JOB": "worker", "CLUSTERBOOK_INDEX": "1", "CLUSTERBOOK_LAUNCH": "a"},
            {},
            "worker/1 a",
        ),
        ({"CLUSTERBOOK_JOB": "ps", "CLUSTERBOOK_LAUNCH": "a"}, {"job": "chief", "launch": "b"}, "chief/0 b"),
        ({"CLUSTERBOOK_INDEX": "1"}, {"job": "worker", "index": 0}, "worker/0 None"),
        ({"CLUSTERBOOK_INDEX": "3", "CLUSTERBOOK_LAUNCH": ""}, {}, "ps/4 None"),
        ({}, {"job": "ps"}, "ps/4 None"),
        (SLURM, {}, "ps/4 slurm-77-0"),
        (SLURM | {"SLURM_RESTART_COUNT": "2"}, {}, "ps/4 slurm-77-2"),
        (SLURM | {"SLURM_NTASKS": "64", "SLURM_STEP_NUM_TASKS": "4"}, {}, "ps/4 slurm-77-0"),
        (SLURM | {"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}, {"job": "worker"}, "worker/1 slurm-77-0"),
        (SLURM | {"CLUSTERBOOK_INDEX": "0", "CLUSTERBOOK_LAUNCH": "a"}, {}, "chief/0 a"),
        (SLURM | MPI, {}, "worker/0 mpi-prterun-node-5@1"),
        ({"JOB_COMPLETION_INDEX": "2"}, {}, "worker/1 None"),
        (STEP, {}, "ps/4 slurm-lab-77-0.5"),
        (STEP | {"SLURM_CLUSTER_NAME": "prod"}, {}, "ps/4 slurm-prod-77-0.5"),
        (STEP | {"SLURM_PROCID": "0"}, {"job": "worker"}, "worker/0 slurm-lab-77-0"),
        (STEP | {"SLURM_ARRAY_TASK_ID": "1"}, {}, "ps/4 slurm-lab-77-0.5"),
        (STEP | {"SLURM_ARRAY_TASK_ID": "1"}, {"index": 1}, "worker/0 None"),
        (MPI | {"OMPI_APP_CTX_NUM_PROCS": "1 2 1"}, {"job": "worker"}, "worker/0 mpi-prterun-node-5@1"),
        ({"TF_CONFIG": '{"task": {"type": "worker", "index": 1}}'}, {}, "worker/1 None"),
        ({"TF_CONFIG": '{"task": {"type": "worker", "index": 1}}'}, {"job": "ps"}, "ps/4 None"),
        ({"TF_CONFIG": '{"task": []}'}, {"job": "ps"}, "ps/4 None"),
    ],
)
def test_identity_comes_from_arguments_then_variables_then_the_scheduler(
    cluster, environment, variables, arguments, expected
):
    environment.update(variables)
    task = clusterbook.fetch(cluster, **arguments)
    assert f"{task.job}/{task.index} {task.launch}" == expected


def test_awkward_scheduler_ids_fit_and_stay_apart(cluster, environment):
    namespaces = ["a/b", "a b", "a_b", "é", "x" * 300, "x" * 301]
    cases = [{"PMIX_NAMESPACE": namespace} for namespace in namespaces]
    cases += [{"OMPI_MCA_orte_precondition_transports": key} for key in ("1-2", "3-4")]
    on_one_machine = {
        "OMPI_MCA_orte_precondition_transports": "",
        "OMPI_COMM_WORLD_LOCAL_RANK": "1",
        "OMPI_COMM_WORLD_LOCAL_SIZE": "4",
    }
    cases += [on_one_machine | {"PMIX_SERVER_URI4": f"tcp4://127.0.0.1:{port}"} for port in (1, 2)]
    launches = set()
    for case in cases:
        environment.update(MPI | case)
        launches.add(clusterbook.fetch(cluster).launch)
    assert len(launches) == len(cases)
    assert all(re.fullmatch(LAUNCH_ID, launch) for launch in launches)


@pytest.mark.parametrize(
    ("variables", "arguments", "error", "words"),
    [
        ({}, {}, clusterbook.Invalid, "has 4 tasks. Say which"),
        ({}, {"job": "worker"}, clusterbook.Invalid, "has 2 tasks. Say which"),
        ({}, {"job": "wroker"}, clusterbook.NotFound, 'Did you mean "worker"'),
        ({}, {"job": "worker", "index": 2}, clusterbook.NotFound, "0 to 1"),
        ({}, {"job": "worker", "index": -1}, clusterbook.Invalid, "negative"),
        ({}, {"index": 0, "timeout": float("nan")}, clusterbook.Invalid, "timeout"),
        ({"CLUSTERBOOK_INDEX": "one"}, {}, clusterbook.Invalid, 'CLUSTERBOOK_INDEX is "one"'),
        (SLURM | {"SLURM_NTASKS": "5"}, {}, clusterbook.Conflict, "started 5 tasks"),
        (SLURM | {"SLURM_PROCID": "0"}, {}, clusterbook.Invalid, "srun did not start it"),
        (SLURM, {"job": "chief"}, clusterbook.NotFound, "no task 3"),
    ],
)
def test_an_unclear_identity_is_refused_and_pins_nothing(
    sqlite_server, cluster, environment, variables, arguments, error, words
):
    environment.update(variables)
    with pytest.raises(error, match=words):
        clusterbook.fetch(cluster, launch="run-1", **arguments)
    assert sqlite_server.admin.get(f"/clusters/{cluster}/launches").json()["items"] == []


def test_a_launch_keeps_its_version_and_says_when_the_ref_has_moved(sqlite_server, cluster, caplog):
    clusterbook.fetch(cluster, "worker", 0, launch="run-1")
    assert not caplog.text
    sqlite_server.admin.save(cluster, server_def(chief=hosts(2)))
    assert clusterbook.fetch(cluster, "ps", launch="run-1").version == 1
    assert '"latest" is now version 2' in caplog.text
    with pytest.raises(clusterbook.Conflict, match="pinned to version 1"):
        clusterbook.fetch(cluster, "chief", 0, launch="run-1", ref=2)


@pytest.mark.parametrize("form", ["protobuf", "delimited", "json", "text", "tf_config"])
def test_the_command_writes_each_form_as_the_server_does(sqlite_server, terminal, cluster, form):
    terminal.run("fetch", cluster, "--job", "worker", "--index", 1, "--as", form, "-o", "task")
    served = sqlite_server.admin.get(f"/clusters/{cluster}/tasks/worker/1", params={"as": form})
    assert (terminal.home / "task").read_bytes() == served.content


def test_the_command_keeps_notices_out_of_its_output(sqlite_server, terminal, cluster):
    first = terminal.run("fetch", cluster, text=False, **SLURM)
    assert first.stdout == sqlite_server.admin.get(f"/clusters/{cluster}/tasks/ps/4").content
    sqlite_server.admin.save(cluster, server_def(worker=hosts(4)))
    second = terminal.run("fetch", cluster, "--as", "tf_config", **SLURM)
    assert json.loads(second.stdout)["task"] == {"type": "ps", "index": 4}
    assert "pinned to version 1" in second.stderr
