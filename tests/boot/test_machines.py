"""The roll call between machines that have names and addresses of their own."""

import json

import pytest

from tests.boot.machines import ADDRESSES
from tests.boot.support import board, board_when
from tests.support.servers import eventually, free_port


@pytest.fixture
def rank(machines, tasks, name):
    def start(index, machine, *options):
        arguments = (name, "--index", index, "--launch", "run-1", *options)
        return tasks.run(*arguments, prefix=machines.on(machine), CLUSTERBOOK_URL=machines.url)

    return start


def test_a_task_gives_an_ip_address_that_its_peers_can_dial(sqlite_server, rank, name):
    """On head, the server's name leads to 127.0.1.1, as a machine's own name does on Debian."""
    sqlite_server.admin.save(name, {"worker": ["*", "*", "*"]})
    for process in [rank(index, machine) for index, machine in enumerate(ADDRESSES)]:
        workers = json.loads(process.json()["TF_CONFIG"])["cluster"]["worker"]
        assert [address.partition(":")[0] for address in workers] == list(ADDRESSES.values())
    assert [task["host"] for task in board_when("succeeded", sqlite_server, name)["tasks"]] == list(ADDRESSES)


def test_a_misspelt_host(sqlite_server, rank, name):
    port = free_port()
    sqlite_server.admin.save(name, {"worker": [f"gpu1:{port}", f"gpu22:{port}"]})
    patient = rank(0, "gpu1")
    patient.says("waiting")
    (cause,) = {process.refusal() for process in (rank(1, "gpu2", "--wait", 8), patient)}
    assert cause.startswith(f"worker/1 on gpu2 (gpu22:{port})") and '"gpu22" does not resolve' in cause
    assert board_when("failed", sqlite_server, name)["cause"] == cause


def test_a_name_that_resolves_late(sqlite_server, machines, rank, name):
    port = free_port()
    sqlite_server.admin.save(name, {"worker": [f"gpu1:{port}", f"{name}.late:{port}"]})
    first, second = rank(0, "gpu1"), rank(1, "gpu2")
    first.says("does not resolve")
    machines.add_name(f"{name}.late", "gpu2")
    assert first.json()["CLUSTERBOOK_INDEX"] == "0" and second.json()["CLUSTERBOOK_INDEX"] == "1"


def test_tasks_on_each_others_machines(sqlite_server, rank, name):
    port = free_port()
    sqlite_server.admin.save(name, {"worker": [f"gpu1:{port}", f"gpu2:{port}"]})
    (cause,) = {process.refusal() for process in (rank(0, "gpu2"), rank(1, "gpu1"))}
    assert "that address leads to worker/" in cause
    assert board_when("failed", sqlite_server, name)["cause"] == cause


def test_a_name_that_leads_to_a_task_that_has_already_passed(sqlite_server, machines, rank, name):
    """Only workers 1 and 2 dial worker/3, so worker/0 passes before the name comes to lead to it."""
    ports = [free_port() for _ in range(3)]
    workers = [*(f"gpu1:{port}" for port in ports), f"{name}.late:{ports[0]}"]
    sqlite_server.admin.save(name, {"worker": workers})
    processes = [rank(index, "gpu2" if index == 3 else "gpu1") for index in range(4)]
    eventually(lambda: "proved" in [task["state"] for task in board(sqlite_server, name).get("tasks", [])])
    machines.add_name(f"{name}.late", "gpu1")
    (cause,) = {process.refusal() for process in processes}
    assert cause.startswith("worker/3 on gpu2") and "that address leads to worker/0" in cause
