"""`clusterbook run`, seen from the program that it starts."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cases import hosts, server_def
from tests.support.servers import CLUSTERBOOK

WORKER = ("--job", "worker", "--index", 1, "--launch", "run-1")


@pytest.fixture
def run(terminal, name):
    def run(*options, **variables):
        code = "import json, os; print(json.dumps(dict(os.environ)))"
        result = terminal.run("run", name, *options, "--", sys.executable, "-c", code, **variables)
        return json.loads(result.stdout), result.stderr

    return run


def test_the_program_gets_its_task(sqlite_server, run, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    seen, notices = run(*WORKER, TF_CONFIG="stale")
    assert json.loads(seen["TF_CONFIG"]) == {
        "cluster": {"worker": hosts(2)},
        "task": {"type": "worker", "index": 1},
    }
    file = Path(seen["CLUSTERBOOK_SERVER_DEF"])
    assert file.read_bytes() == sqlite_server.admin.get(f"/clusters/{name}/tasks/worker/1").content
    assert file.stat().st_mode & 0o077 == 0
    identity = [seen[f"CLUSTERBOOK_{part}"] for part in ("JOB", "INDEX", "LAUNCH", "VERSION")]
    assert identity == ["worker", "1", "run-1", "1"]
    assert (seen["TF_GRPC_DEFAULT_OPTIONS"], notices) == ("grpc.enable_http_proxy=0", "")


def test_the_users_grpc_options_win_and_lost_settings_are_named(sqlite_server, run, name):
    rpc = {"compression_algorithm": "deflate", "num_channels_per_target": 4}
    options = {
        "port": 2000,
        "default_session_config": {"rpc_options": rpc, "intra_op_parallelism_threads": 2},
    }
    sqlite_server.admin.save(name, server_def(options, worker=hosts(2)))
    seen, notices = run(*WORKER, TF_GRPC_DEFAULT_OPTIONS="grpc.enable_http_proxy=1,grpc.keepalive_time_ms=9")
    assert sorted(seen["TF_GRPC_DEFAULT_OPTIONS"].split(",")) == [
        "grpc.default_compression_algorithm=1",
        "grpc.enable_http_proxy=1",
        "grpc.keepalive_time_ms=9",
        "grpc.use_local_subchannel_pool=1",
    ]
    assert "settings: port, intra_op_parallelism_threads, num_channels_per_target." in notices


def test_several_tasks_need_a_launch_or_a_version_number(sqlite_server, terminal, run, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(1)))
    assert run()[0]["CLUSTERBOOK_VERSION"] == "1"
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    refused = terminal.run("run", name, "--index", 0, "--", "echo", "started", status=1)
    assert "--launch" in refused.stderr and "--ref 2" in refused.stderr and not refused.stdout
    assert run("--index", 0, "--ref", 2)[0]["CLUSTERBOOK_VERSION"] == "2"
    assert run(SLURM_JOB_ID=9, SLURM_PROCID=1, SLURM_NTASKS=2)[0]["CLUSTERBOOK_LAUNCH"] == "slurm-9-0"


def test_a_fetch_inside_the_program_gets_the_same_version(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    sqlite_server.admin.save(name, server_def(worker=hosts(3)))
    inner = [*CLUSTERBOOK, "fetch", name, "--as", "tf_config"]
    seen = json.loads(terminal.run("run", name, "--index", 1, "--ref", 1, "--", *inner).stdout)
    assert seen == {"cluster": {"worker": hosts(2)}, "task": {"type": "worker", "index": 1}}


def test_the_program_replaces_the_command(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(1)))
    command = [*CLUSTERBOOK, "run", name, "--", "sh", "-c", "echo $$; kill -PIPE $$"]
    with subprocess.Popen(command, env=terminal.environment, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.read()) == process.pid
    assert process.returncode == -signal.SIGPIPE


def test_a_missing_program_pins_nothing(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(2)))
    assert "no-such-program" in terminal.run("run", name, *WORKER, "--", "no-such-program", status=127).stderr
    assert sqlite_server.admin.get(f"/clusters/{name}/launches").json()["items"] == []


def test_a_cluster_too_large_for_tf_config_boots_the_way_the_refusal_says(sqlite_server, terminal, run, name):
    sqlite_server.admin.save(name, server_def(worker=hosts(6000)))
    refusal = terminal.run("run", name, *WORKER, "--", "true", status=1).stderr
    assert "too large for TF_CONFIG" in refusal and "--no-tf-config" in refusal
    seen, _ = run(*WORKER, "--no-tf-config", TF_CONFIG="stale")
    assert "TF_CONFIG" not in seen
    assert Path(seen["CLUSTERBOOK_SERVER_DEF"]).stat().st_size > 128 * 1024


@pytest.mark.parametrize(
    ("framework", "expected"),
    [
        ("torch", {"MASTER_ADDR": "2001:db8::1", "MASTER_PORT": "29500"}),
        (
            "jax",
            {
                "JAX_COORDINATOR_ADDRESS": "[2001:db8::1]:29500",
                "JAX_NUM_PROCESSES": "3",
                "JAX_PROCESS_ID": "2",
            },
        ),
    ],
)
def test_other_frameworks_get_their_coordinator_and_ranks(sqlite_server, run, name, framework, expected):
    sqlite_server.admin.save(name, server_def(worker=["b:1", "b:2"], chief=["[2001:db8::1]:29500"]))
    seen, _ = run(*WORKER, "--framework", framework)
    assert seen.items() >= (expected | {"RANK": "2", "WORLD_SIZE": "3", "LOCAL_RANK": "1"}).items()
