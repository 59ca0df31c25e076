"""The recipes for Open MPI, a shell and Kubernetes."""

import re
import shutil

import pytest
import yaml

from tests.boot.recipes import PAGE, ready, recipe, results
from tests.boot.support import PROGRAMS
from tests.support.servers import require

# So that mpirun works for root, and on a machine with fewer cores than tasks.
LENIENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@pytest.fixture
def reader(sqlite_server, tasks):
    return ready(sqlite_server, tasks, PROGRAMS / "all_reduce.py")


@pytest.fixture
def mpi(machines, tasks, reader):
    require(shutil.which("mpirun"), "Open MPI")
    variables = reader | LENIENT | {"CLUSTERBOOK_URL": machines.url}
    return lambda script, **more: tasks.spawn(*machines.on("gpu1"), "sh", "-c", script, **variables | more)


def totals(process):
    return {task: int(total) for task, _, _, total in results(process.output())}


def test_two_runs_of_the_open_mpi_recipe_never_meet(mpi):
    for number, process in [(number, mpi(recipe("Open MPI"), NUMBER=number)) for number in (1, 100)]:
        assert totals(process) == dict.fromkeys(["chief/0", "worker/0", "worker/1", "worker/2"], 4 * number)


def test_the_parts_of_an_mpirun_each_count_from_0(sqlite_server, mpi, name):
    sqlite_server.admin.save(name, {"ps": ["*"], "worker": ["*+"]})
    ps, worker = (f"clusterbook run {name} --job {job} -- python train.py" for job in ("ps", "worker"))
    assert totals(mpi(f"mpirun -n 1 {ps} : -n 2 {worker}")) == {"ps/0": 3, "worker/0": 3, "worker/1": 3}


def test_the_shell_recipe(tasks, reader):
    process = tasks.spawn("sh", "-c", recipe("A shell"), **reader)
    assert totals(process) == {"chief/0": 3, "worker/0": 3, "worker/1": 3}


def test_the_indexed_jobs_command_with_the_variables_that_kubernetes_would_set(tasks, reader, name):
    job = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])["spec"]
    (container,) = job["template"]["spec"]["containers"]
    fields = {"status.podIP": "127.0.0.1", "metadata.labels['batch.kubernetes.io/controller-uid']": name}
    variables = {one["name"]: fields[one["valueFrom"]["fieldRef"]["fieldPath"]] for one in container["env"]}
    pods = [
        tasks.spawn(*container["command"], JOB_COMPLETION_INDEX=index, **reader | variables)
        for index in range(job["completions"])
    ]
    assert [total for pod in pods for total in totals(pod).values()] == [4] * 4
