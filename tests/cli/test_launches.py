import subprocess

import pytest

from tests.support.roll_call import Launch, gather
from tests.support.servers import CLUSTERBOOK, Terminal


@pytest.fixture
def user(tmp_path, sqlite_server):
    return Terminal(tmp_path, sqlite_server)


def test_watching_begins_before_the_first_task_and_ends_with_the_cause(user, sqlite_server, name):
    sqlite_server.admin.save(name, {"worker": ["*", "*"]})
    launch = Launch(sqlite_server.admin, name)
    first, second = (launch.task(f"worker/{index}", f"n{index}:1", machine="gpu") for index in range(2))
    command = [*CLUSTERBOOK, "launches", name, "run", "--watch"]
    with subprocess.Popen(
        command, env=user.environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as watcher:
        try:
            assert "No task has arrived" in watcher.stderr.readline()
            gather(first, second)
            second.report("exited", signal=9, tail="step 1\nstep 2", notes=["A field is unknown."])
            lines = watcher.communicate(timeout=60)[0].splitlines()
        finally:
            watcher.kill()
    cause = "worker/1 on gpu (n1:1) was killed by SIGKILL."
    assert (watcher.returncode, lines[0]) == (1, cause)
    assert lines[1:3] == [
        "Launch run, version 1: failed. Tasks: 1 running, 1 failed.",
        "Note from worker/1: A field is unknown.",
    ]
    assert lines[4].split()[:5] == ["worker/1", "failed", "SIGKILL", "gpu", "n1:1"]
    assert lines[-2:] == ["  step 1", "  step 2"]
    assert cause in user.run("launches", name).stdout

    launch.task(0, "n0:2").join()
    assert f"Attempt 1 failed. {cause}" in user.run("launches", name, "run").stdout
    user.run("launches", name, "run", "--delete")
    assert "was deleted" in user.run("launches", name, "run", "--watch", status=1).stderr
