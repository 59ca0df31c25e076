"""Traffic, faults, then the model. For a long run: ROBUSTNESS_KILLS=200 pytest -s --timeout 0 -k survives"""

import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.servers import Postgres, Server, Terminal, eventually
from tests.system.broken_server import COMMAND
from tests.system.model import violations
from tests.system.traffic import Traffic

KILLS = int(os.environ.get("ROBUSTNESS_KILLS", "4"))
SEED = int(os.environ.get("ROBUSTNESS_SEED", "1"))


def run(replicas, kill, home):
    chance = random.Random(SEED)
    with Traffic(replicas, SEED) as traffic:
        for number in range(KILLS):
            traffic.let_run(chance.randrange(20, 100))
            kill(number, chance)
        traffic.let_run(100)
    eventually(lambda: replicas[0].admin.get("/clusters").is_success)
    assert list(violations(traffic.answers, *traffic.final_state())) == []
    Terminal(home, **replicas[0].database).run("audit", "verify")
    counts = Counter(answer.action for answer in traffic.answers)
    assert traffic.unanswered
    assert len(counts) == 6
    print(f"\n{KILLS} kills, {traffic.unanswered} requests cut off, answers checked: {dict(counts)}")


def test_postgres_with_two_replicas_survives(tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()
        replicas = [stack.enter_context(Server(tmp_path / name, url)) for name in "ab"]

        def kill(number, chance):
            replica = chance.choice(replicas)
            replica.kill()
            if number % 4 == 1:
                postgres.stop()
                postgres.start()
            replica.start()

        run(replicas, kill, tmp_path / "home")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
def test_sqlite_with_two_workers_survives(tmp_path):
    with Server(tmp_path, arguments=["--workers", "2"]) as server:

        def serving_workers():
            pid = server.process.pid
            children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            return [int(child) for child in children if "uvloop" in Path(f"/proc/{child}/maps").read_text()]

        def kill(number, chance):
            if number % 4 == 1:
                server.kill()
                time.sleep(0.1)  # The workers share the socket, and may outlive their parent by a moment.
                server.start()
            else:
                victim = chance.choice(eventually(serving_workers))
                os.kill(victim, signal.SIGKILL)
                eventually(lambda: not Path(f"/proc/{victim}").exists())

        run([server], kill, tmp_path / "home")


@pytest.mark.parametrize("fault", ["lost write", "stale read", "mixed launch"])
def test_the_model_catches_a_broken_store(tmp_path, fault):
    with Server(tmp_path, command=COMMAND, FAULT=fault) as server:
        with Traffic([server], SEED, revokes=False) as traffic:
            traffic.let_run(300)
        assert any(found.startswith(fault) for found in violations(traffic.answers, *traffic.final_state()))
