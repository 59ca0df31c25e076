"""Traffic, faults, then the model. A long run: ROBUSTNESS_FAULTS=200 pytest -s --timeout 0 -k survives"""

import itertools
import os
import random
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support.processes import on_linux
from tests.support.servers import Postgres, Server, Terminal, eventually
from tests.system.broken_server import COMMAND
from tests.system.faults import OnPostgres, OnSqlite
from tests.system.model import violations
from tests.system.traffic import Traffic

FAULTS = int(os.environ.get("ROBUSTNESS_FAULTS", "4"))
SEED = int(os.environ.get("ROBUSTNESS_SEED", "1"))


def run(setup, home):
    chance = random.Random(SEED)
    faults = list(itertools.islice(itertools.cycle(setup.faults), FAULTS))
    with Traffic(setup.replicas, SEED) as traffic:
        for fault in faults:
            traffic.let_run(chance.randrange(20, 100))
            fault(traffic, chance)
        traffic.let_run_until_each_role_is_answered()
    assert list(violations(traffic.answers, *traffic.final_state())) == []
    Terminal(home, **setup.replicas[0].database).run("audit", "verify")
    assert traffic.unanswered
    for replica in setup.replicas:
        assert "Unexpected error" not in replica.log.read_text()
    print(f"\nfaults: {dict(Counter(fault.__name__ for fault in faults))}")
    print(f"answers checked: {dict(Counter(answer.action for answer in traffic.answers))}")
    print(f"{traffic.unanswered} requests cut off; writes resumed within {traffic.longest_wait:.1f} s")


@on_linux
def test_postgres_with_two_replicas_survives(tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()
        replicas = [
            stack.enter_context(Server(tmp_path / engine, url, engine=engine, PGAPPNAME=engine))
            for engine in ("uvicorn", "granian")
        ]
        run(OnPostgres(postgres, url, replicas), tmp_path / "home")


@on_linux
def test_sqlite_with_two_workers_survives(tmp_path):
    with Server(tmp_path, arguments=["--workers", "2"]) as server:
        run(OnSqlite(server), tmp_path / "home")


@on_linux
def test_granian_replaces_a_worker_that_freezes_with_sqlites_lock(tmp_path):
    server = Server(tmp_path, arguments=["--workers", "2"], engine="granian")
    with server, Traffic([server], SEED) as traffic:
        OnSqlite(server).freeze_worker(traffic, random.Random(SEED))
        assert "has been frozen" in server.log.read_text()


@pytest.mark.parametrize("fault", ["lost write", "stale read", "mixed launch", "split roll call"])
def test_the_model_catches_a_broken_store(tmp_path, fault):
    server = Server(tmp_path, command=COMMAND, FAULT=fault)
    with server, Traffic([server], SEED, revokes=False) as traffic:

        def is_caught():
            traffic.let_run(100)
            answers = list(traffic.answers)  # Before the state, which must hold all that they saw.
            return any(found.startswith(fault) for found in violations(answers, *traffic.final_state()))

        eventually(is_caught, 120)
