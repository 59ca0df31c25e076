"""Launches under real Slurm, on two nodes that jobs share."""

import json
import re
import time

import pytest

from tests.boot.recipes import ready, recipe, results
from tests.boot.slurm import Slurm
from tests.boot.support import EXAMPLES, PATIENCE, PROGRAMS, board, board_when
from tests.support.servers import CLUSTERBOOK, eventually, free_port

TASKS = ["chief/0", "worker/0", "worker/1", "worker/2"]
TWO_NODES = "#!/bin/sh\n#SBATCH --nodes=2 --ntasks-per-node=1\n"
# As release 0.1.0 documented it.
RELEASED_RECIPE = f"""{TWO_NODES}\
echo "$SLURM_JOB_NODELIST" | clusterbook push "job-$SLURM_JOB_ID" - --from hostlist --force
srun clusterbook run "job-$SLURM_JOB_ID" -- python train.py
"""


@pytest.fixture(scope="module")
def slurm(machines):
    with Slurm(machines) as running:
        yield running


class Job:
    def __init__(self, slurm, home, number):
        self.slurm, self.home, self.id = slurm, home, number

    def so_far(self):
        return "".join(path.read_text() for path in sorted(self.home.glob(f"slurm-{self.id}*.out")))

    def output(self):
        def has_ended():
            return self.id not in self.slurm.command("squeue", "--noheader", "--format=%F").split()

        eventually(has_ended, PATIENCE)
        return self.so_far()

    def reaches(self, count):
        eventually(lambda: len(results(self.so_far())) >= count, PATIENCE)
        return results(self.so_far())


@pytest.fixture
def sbatch(slurm, machines, sqlite_server, tasks, terminal):
    reader = ready(sqlite_server, tasks, PROGRAMS / "all_reduce.py") | {"CLUSTERBOOK_URL": machines.url}

    def submit(script, **variables):
        environment = terminal.environment | reader | {key: str(value) for key, value in variables.items()}
        words = ("sbatch", "--parsable", "--open-mode=append")
        number = slurm.command(*words, input=script, environment=environment, cwd=terminal.home)
        assert number.isdigit(), number
        return Job(slurm, terminal.home, number)

    yield submit
    slurm.cancel_all()


@pytest.fixture
def hold(terminal):
    """While this file is there, programs that are given it as HOLD keep their ports."""
    return terminal.home / terminal.write("hold", "")


def test_the_recipe_trains_with_tensorflow(sqlite_server, processes, sbatch):
    ready(sqlite_server, processes, EXAMPLES / "train.py")
    job = sbatch(recipe("Slurm"))
    assert sorted(re.findall(r"(\S+) learnt y = 3.00x \+ 2.00 with 4 replicas", job.output())) == TASKS
    seen = board_when("succeeded", sqlite_server, "resnet", f"slurm-lab-{job.id}-0.0")
    assert [task["host"] for task in seen["tasks"]] == ["gpu1", "gpu1", "gpu2", "gpu2"]


def test_two_jobs_with_open_addresses_share_nodes_and_never_meet(sbatch, hold):
    jobs = {number: sbatch(recipe("Slurm"), NUMBER=number, HOLD=hold) for number in (1, 100)}
    for number, job in jobs.items():
        assert [(task, total) for task, _, _, total in job.reaches(4)] == [
            (t, str(4 * number)) for t in TASKS
        ]


def test_two_jobs_with_fixed_addresses_share_nodes_and_never_meet(sqlite_server, sbatch, hold):
    editor = {"CLUSTERBOOK_TOKEN": sqlite_server.token("editor")}
    alone = sbatch(RELEASED_RECIPE, **editor)
    assert [total for *_, total in results(alone.output())] == ["2", "2"]

    jobs = {number: sbatch(RELEASED_RECIPE, NUMBER=number, HOLD=hold, **editor) for number in (1, 100)}

    def outcome(job):
        seen = job.so_far()
        return "refused" if seen.count("port 2222 is taken") >= 2 else len(results(seen)) == 2 and "ran"

    eventually(lambda: all(map(outcome, jobs.values())), PATIENCE)
    assert "refused" in map(outcome, jobs.values())  # Both are, if each has won one node.
    for number, job in jobs.items():
        assert [total for *_, total in results(job.so_far())] in ([], [str(2 * number)] * 2)


def test_a_requeued_job_is_a_new_launch(sqlite_server, slurm, sbatch, hold):
    job = sbatch(recipe("Slurm"), HOLD=hold)
    job.reaches(4)
    slurm.command("scontrol", "requeue", job.id)
    eventually(lambda: slurm.command("squeue", "--noheader", "--format=%T", "--job", job.id) == "PENDING", 90)
    hold.unlink()
    time.sleep(1)  # Slurm drops a job that starts again in the very second in which it was killed.
    slurm.command("scontrol", "update", f"job={job.id}", "starttime=now")
    launches = [f"slurm-lab-{job.id}-{restarts}.0" for restarts in (0, 1)]
    assert sorted(launch for _, launch, _, _ in results(job.output())) == sorted(launches * 4)
    assert [board(sqlite_server, "resnet", launch)["state"] for launch in launches] == ["failed", "succeeded"]


@pytest.mark.parametrize("options", ["", "--job worker"])
def test_each_step_that_holds_a_whole_cluster_is_a_launch(sqlite_server, sbatch, name, options):
    port = free_port()
    step = f"""
    echo '{{"worker": ["NODE:{port}"]}}' | clusterbook push {name} - --force
    srun -N1 -n1 -w NODE clusterbook run {name} {options} -- python train.py"""
    script = TWO_NODES + step.replace("NODE", "gpu1") + step.replace("NODE", "gpu2")
    job = sbatch(script, CLUSTERBOOK_TOKEN=sqlite_server.token("editor"))
    assert [(launch[-2:], node) for _, launch, node, _ in results(job.output())] == [
        (".0", "gpu1"),
        (".1", "gpu2"),
    ]


@pytest.mark.parametrize(
    "steps", ["srun {ps} : {worker}", "srun --het-group=0 {ps} & srun --het-group=1 {worker}; wait"]
)
def test_the_parts_of_a_heterogeneous_job_each_count_from_0(sqlite_server, sbatch, name, steps):
    sqlite_server.admin.save(name, {"ps": ["*"], "worker": ["*+"]})
    commands = {job: f"clusterbook run {name} --job {job} -- python train.py" for job in ("ps", "worker")}
    header = "#!/bin/sh\n#SBATCH -n1 -w gpu1\n#SBATCH hetjob\n#SBATCH -n2 -w gpu2\n"
    output = sbatch(header + steps.format(**commands)).output()
    placed = [(task, node, total) for task, _, node, total in results(output)]
    assert placed == [("ps/0", "gpu1", "3"), ("worker/0", "gpu2", "3"), ("worker/1", "gpu2", "3")], output


def test_a_heterogeneous_step_whose_parts_have_no_known_size_is_refused(sbatch, slurm, machines, terminal):
    part = [*CLUSTERBOOK, "run", "resnet", "--job", "worker", "--", "echo", "started"]
    words = ["srun", "-n1", "-w", "gpu1", *part, ":", "-n2", "-w", "gpu2", *part]
    said = slurm.command(*words, environment=terminal.environment | {"CLUSTERBOOK_URL": machines.url})
    assert said.count("heterogeneous step") == 3


def test_a_batch_script_without_srun_is_refused(sbatch):
    output = sbatch(recipe("Slurm").replace("srun --kill-on-bad-exit ", "")).output()
    assert "srun did not start it" in output and not results(output)


def test_array_elements_are_one_launch_only_when_told_so(sqlite_server, sbatch, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    command = f"clusterbook run {name} --index $SLURM_ARRAY_TASK_ID -- python train.py"
    script = f"#!/bin/sh\n#SBATCH --array=0-1\n{command}"
    advice = "--launch array-$SLURM_ARRAY_JOB_ID"
    assert sbatch(script).output().count(advice) == 2
    output = sbatch(script.replace(" -- ", f" {advice} -- ")).output()
    assert [total for *_, total in results(output)] == ["2", "2"]


def test_cyclic_ranks_get_their_own_local_ranks(sbatch):
    show = "sh -c 'echo [$RANK, $LOCAL_RANK, $LOCAL_WORLD_SIZE, $JAX_LOCAL_DEVICE_IDS]'"
    script = (
        recipe("Slurm")
        .replace("srun", "srun -m cyclic")
        .replace("-- python train.py", f"--framework jax -- {show}")
    )
    seen = sorted(map(json.loads, re.findall(r"\[.*\]", sbatch(script).output())))
    assert seen == [[0, 0, 2, 0], [1, 0, 2, 0], [2, 1, 2, 1], [3, 1, 2, 1]]


def test_a_driver_in_the_batch_script_finds_its_steps_launch(sqlite_server, processes, sbatch, name):
    sqlite_server.admin.save(name, {"worker": ["*"]})
    driver = f"import clusterbook.tensorflow as t; print('drove', t.connect('{name}', outside=True).launch)"
    job = sbatch(
        f"""#!/bin/sh
        srun python {PROGRAMS / "serve.py"} {name} &
        python -c "{driver}"
        """
    )
    assert f"drove slurm-lab-{job.id}-0.0" in job.output()
