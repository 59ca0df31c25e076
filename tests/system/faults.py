"""The faults of the robustness test. Each ends by checking that writes resume."""

import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
from filelock import FileLock, Timeout

from tests.support.processes import descendants, frozen
from tests.support.servers import eventually


@contextmanager
def frozen_in_a_write(pids, holds_the_lock, chance):
    """Freezes and thaws the processes until it catches them with the write lock."""
    deadline = time.monotonic() + 90
    while True:
        assert time.monotonic() < deadline, "it was never caught writing"
        with frozen(*pids):
            if holds_the_lock():
                yield
                return
        time.sleep(chance.uniform(0.01, 0.05))


def pause(chance):
    """Sometimes past the deadline on a query."""
    time.sleep(20 if chance.random() < 0.1 else chance.uniform(0.5, 5))


class OnPostgres:
    def __init__(self, postgres, url, replicas):
        self.postgres, self.url, self.replicas = postgres, url, replicas
        self.faults = [self.kill_replica, self.freeze_replica, self.crash_database, self.freeze_database]

    def kill_replica(self, traffic, chance):
        victim, other = chance.sample(self.replicas, 2)
        victim.kill()
        traffic.writes_resume(other)
        victim.start()

    def freeze_replica(self, traffic, chance):
        victim, other = chance.sample(self.replicas, 2)
        pids = [victim.process.pid, *descendants(victim.process.pid)]
        with frozen_in_a_write(pids, lambda: self._holds_the_lock(victim), chance), traffic.avoiding(victim):
            traffic.writes_resume(other)
        traffic.writes_resume(victim)

    def crash_database(self, traffic, chance):
        self.postgres.stop()
        self.postgres.start()
        traffic.writes_resume(*self.replicas)

    def freeze_database(self, traffic, chance):
        with self.postgres.frozen():
            pause(chance)
        traffic.writes_resume(*self.replicas)

    def _holds_the_lock(self, replica):
        query = (
            "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted"
            " AND state = 'idle in transaction' AND application_name = %s"
        )
        with psycopg.connect(self.url) as connection:
            return connection.execute(query, [replica.environment["PGAPPNAME"]]).fetchone()


class OnSqlite:
    def __init__(self, server):
        self.server, self.replicas = server, [server]
        self.lock = FileLock(server.folder / "data" / "clusterbook.db.lock")
        self.faults = [self.kill_worker, self.freeze_worker, self.kill_server, self.freeze_database]

    def kill_worker(self, traffic, chance):
        victim = self._a_worker(chance)
        os.kill(victim, signal.SIGKILL)
        eventually(lambda: not Path(f"/proc/{victim}").exists())
        traffic.writes_resume(self.server)

    def freeze_worker(self, traffic, chance):
        with frozen_in_a_write([self._a_worker(chance)], self._is_locked, chance):
            traffic.writes_resume(self.server)

    def kill_server(self, traffic, chance):
        self.server.kill()
        self.server.start()
        traffic.writes_resume(self.server)

    def freeze_database(self, traffic, chance):
        """SQLite has no process of its own. The nearest thing is another program that sits on its lock."""
        with self.lock:
            pause(chance)
        traffic.writes_resume(self.server)

    def _a_worker(self, chance):
        eventually(lambda: len(self.server.workers()) == 2, 90)
        return chance.choice(self.server.workers())

    def _is_locked(self):
        try:
            with self.lock.acquire(timeout=1, poll_interval=0.002):
                return False
        except Timeout:
            return True
