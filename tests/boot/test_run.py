"""`clusterbook run`, seen from the program that it starts."""

import json
from pathlib import Path

import pytest

from tests.boot.support import SHOW, loopback
from tests.support.cases import hosts, server_def
from tests.support.servers import CLUSTERBOOK, free_port

WORKER = ("--job", "worker", "--index", 1, "--launch", "run-1")


@pytest.fixture
def run(terminal, name):
    def run(*options, **variables):
        result = terminal.run("run", name, *options, "--", *SHOW, **variables)
        return json.loads(result.stdout), result.stderr

    return run


def test_the_program_gets_its_task(sqlite_server, run, name):
    sqlite_server.admin.save(name, server_def(worker=(workers := loopback(2))))
    seen, notices = run(*WORKER, TF_CONFIG="stale")
    assert json.loads(seen["TF_CONFIG"]) == {
        "cluster": {"worker": workers},
        "task": {"type": "worker", "index": 1},
    }
    identity = [seen[f"CLUSTERBOOK_{part}"] for part in ("JOB", "INDEX", "LAUNCH", "VERSION")]
    assert identity == ["worker", "1", "run-1", "1"]
    assert (seen["TF_GRPC_DEFAULT_OPTIONS"], notices) == ("grpc.enable_http_proxy=0", "")


def test_the_server_def_file_is_private_and_goes_with_the_program(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    script = 'cp -p "$CLUSTERBOOK_SERVER_DEF" seen; printenv CLUSTERBOOK_SERVER_DEF'
    path = terminal.run("run", name, *WORKER, "--", "sh", "-c", script).stdout.strip()
    seen = terminal.home / "seen"
    assert seen.read_bytes() == sqlite_server.admin.get(f"/clusters/{name}/tasks/worker/1").content
    assert seen.stat().st_mode & 0o077 == 0
    assert not Path(path).parent.exists()


def test_the_users_grpc_options_win_and_lost_settings_are_named(sqlite_server, run, name):
    rpc = {"compression_algorithm": "deflate", "compression_level": 2, "num_channels_per_target": 4}
    options = {
        "port": free_port(),
        "default_session_config": {"rpc_options": rpc, "intra_op_parallelism_threads": 2},
    }
    sqlite_server.admin.save(name, server_def(options, worker=loopback(2)))
    seen, notices = run(*WORKER, TF_GRPC_DEFAULT_OPTIONS="grpc.enable_http_proxy=1,grpc.keepalive_time_ms=9")
    assert sorted(seen["TF_GRPC_DEFAULT_OPTIONS"].split(",")) == [
        "grpc.default_compression_algorithm=1",
        "grpc.enable_http_proxy=1",
        "grpc.keepalive_time_ms=9",
        "grpc.use_local_subchannel_pool=1",
    ]
    assert (
        "settings: port, intra_op_parallelism_threads, compression_level, num_channels_per_target." in notices
    )


def test_several_tasks_need_a_launch_or_a_version_number(sqlite_server, terminal, run, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(1)))
    assert run()[0]["CLUSTERBOOK_VERSION"] == "1"
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    refused = terminal.run("run", name, "--index", 0, "--", "echo", "started", status=1)
    assert "--launch" in refused.stderr and "--ref 2" in refused.stderr and not refused.stdout
    assert run("--index", 0, "--ref", 2)[0]["CLUSTERBOOK_VERSION"] == "2"


def test_a_fetch_inside_the_program_gets_the_same_version(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=(workers := loopback(2))))
    sqlite_server.admin.save(name, server_def(worker=hosts(3)))
    inner = [*CLUSTERBOOK, "fetch", name, "--as", "tf_config"]
    seen = json.loads(terminal.run("run", name, "--index", 1, "--ref", 1, "--", *inner).stdout)
    assert seen == {"cluster": {"worker": workers}, "task": {"type": "worker", "index": 1}}


def test_a_missing_program_pins_nothing_where_there_is_no_roll_call(sqlite_server, terminal, name):
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    assert "no-such-program" in terminal.run("run", name, *WORKER, "--", "no-such-program", status=127).stderr
    assert sqlite_server.admin.get(f"/clusters/{name}/launches").json()["items"] == []


def test_a_cluster_too_large_for_tf_config_boots_the_way_the_refusal_says(sqlite_server, terminal, run, name):
    sqlite_server.admin.save(name, server_def(worker=[*loopback(2), *hosts(6000)]))
    refusal = terminal.run("run", name, *WORKER, "--", "true", status=1).stderr
    assert "too large for TF_CONFIG" in refusal and "--no-tf-config" in refusal
    seen, _ = run(*WORKER, "--no-tf-config", TF_CONFIG="stale")
    assert "TF_CONFIG" not in seen
    script = 'wc -c < "$CLUSTERBOOK_SERVER_DEF"'
    size = terminal.run("run", name, *WORKER, "--no-tf-config", "--", "sh", "-c", script).stdout
    assert int(size) > 128 * 1024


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
                "JAX_LOCAL_DEVICE_IDS": "1",
            },
        ),
    ],
)
def test_other_frameworks_get_their_coordinator_and_ranks(sqlite_server, run, name, framework, expected):
    sqlite_server.admin.save(name, server_def(worker=loopback(2), chief=["[2001:db8::1]:29500"]))
    seen, _ = run(*WORKER, "--framework", framework, "--no-roll-call")
    assert seen.items() >= (expected | {"RANK": "2", "WORLD_SIZE": "3", "LOCAL_RANK": "1"}).items()


@pytest.mark.parametrize(
    ("variables", "device"), [({"CUDA_VISIBLE_DEVICES": "5"}, "0"), ({"JAX_LOCAL_DEVICE_IDS": "2,3"}, "2,3")]
)
def test_jax_keeps_the_gpus_that_a_task_was_given(sqlite_server, run, name, variables, device):
    sqlite_server.admin.save(name, server_def(worker=loopback(2)))
    seen, _ = run(*WORKER, "--framework", "jax", "--no-roll-call", **variables)
    assert seen["JAX_LOCAL_DEVICE_IDS"] == device
