"""Roll calls across processes, and while something else is killed, stuck or failing."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from clusterbook.errors import Unavailable
from clusterbook.server.background import repeating
from clusterbook.server.boot import listener
from clusterbook.server.boot.recorder import Recorder
from clusterbook.store.database import Database
from clusterbook.store.launching import fetches, launches
from clusterbook.store.launching.launches import Pin
from clusterbook.store.launching.roll_call import silence
from clusterbook.store.names import Key
from clusterbook.wire.roster import Seat
from tests.support.roll_call import Launch, gather, jobs_in
from tests.support.servers import Server, Terminal, eventually

OPEN = {"worker": ["*+"]}


def workers(views, count, **body):
    """`views` are one launch, through each of the servers that the tasks take in turn."""
    return [views[i % len(views)].task(f"worker/{i}", f"n{i}:1", **body) for i in range(count)]


def test_tasks_on_two_servers_of_one_database_start_together(tmp_path, database_url):
    with Server(tmp_path, database_url) as one, Server(tmp_path, database_url) as other:
        one.admin.save("open", OPEN)
        views = [Launch(server.admin, "open", size=24) for server in (one, other)]

        def start(task):
            joined = task.join(wait=50)
            return jobs_in(joined), task.report("proved", wait=50).status_code

        tasks = workers(views, 24, proves=True)
        with ThreadPoolExecutor(24) as pool:
            assert list(pool.map(start, tasks)) == [({"worker": [f"n{i}:1" for i in range(24)]}, 200)] * 24
            list(pool.map(lambda task: task.report("exited", exit_code=1), tasks))

        def failures():
            return other.admin.get("/audit?action=launch_fail").json()["items"]

        eventually(failures)
        one.admin.delete(views[0].path).raise_for_status()  # This writes any entry that is still due.
        assert len(failures()) == 1


def test_a_killed_server_costs_only_time(tmp_path):
    with Server(tmp_path) as server, ThreadPoolExecutor() as pool:
        server.admin.save("open", OPEN)
        first, second = workers([Launch(server.admin, "open", size=2)], 2)
        held = pool.submit(first.join, wait=50)
        eventually(lambda: server.metric("clusterbook_waiters") == 1)
        server.kill()
        assert isinstance(held.exception(), httpx.TransportError)
        server.start()
        assert jobs_in(second.join()) == jobs_in(first.join()) == {"worker": ["n0:1", "n1:1"]}


def test_on_postgresql_a_whole_launch_needs_no_lock_that_saves_share(postgres_server, name):
    api, database = postgres_server.admin, Database(postgres_server.database["CLUSTERBOOK_DATABASE_URL"])
    api.save(name, OPEN)
    launch = Launch(api, name, size=2)
    with database.write(long=True):
        tasks = workers([launch], 2)
        gather(*tasks)
        tasks[0].report("exited", exit_code=1).raise_for_status()
        api.get(f"/clusters/{name}/ranks/0?launch=run").raise_for_status()
        assert launch.board()["state"] == "failed"

        def board_is_written():
            with database.read() as session:
                return fetches.of_launch(session, launches.find(session, Key("clusters", name), "run"))

        eventually(board_is_written, 10)
    database.close()


def test_new_launches_that_wait_for_sqlite_do_not_hold_up_pinned_ones(tmp_path):
    with Server(tmp_path) as server, ThreadPoolExecutor(40) as pool:
        api, path = server.admin, "/clusters/fixed/ranks/0"
        api.save("fixed", {"worker": ["a:1"]})
        api.get(f"{path}?launch=pinned").raise_for_status()
        api.save("fixed", {"worker": ["b:1"]})  # Now the pin has to be looked up again.
        database = Database(tmp_path / "data" / "clusterbook.db")
        with database.write():
            new = [pool.submit(api.get, f"{path}?launch=new-{number}") for number in range(40)]
            time.sleep(1)
            assert api.get(f"{path}?launch=pinned").headers["clusterbook-version"] == "1"
            assert not any(fetch.done() for fetch in new)
        assert {fetch.result().status_code for fetch in new} == {200}
        database.close()


def test_the_recorder_keeps_its_fetches_through_any_error(monkeypatch, caplog):
    calls = []

    def record(_, batch):
        calls.append(set(batch))
        if len(calls) == 1:
            raise OSError("Too many open files")

    async def run():
        recorder = Recorder(None)
        recorder.note(Pin("resnet", "run"), Seat("worker", 0, 0, 0, "a:1"), "192.0.2.1")
        async with asyncio.timeout(30), repeating("writing", recorder.flush, pause=0.01):
            while len(calls) < 2:
                await asyncio.sleep(0.01)

    monkeypatch.setattr(fetches, "record", record)
    asyncio.run(run())
    assert calls == [{Pin("resnet", "run")}] * 2
    assert "Too many open files" in caplog.text


def test_nobody_is_called_lost_for_the_time_that_the_server_could_not_hear(monkeypatch):
    clock, marked = SimpleNamespace(now=0, is_down=False), []

    def silent(_):
        if clock.is_down:
            raise Unavailable("down")
        return ["a silent launch"]

    def lost_within(seconds):
        marked.clear()
        for _ in range(seconds // 5):
            clock.now += 5
            asyncio.run(rounds.mark_lost())
        return bool(marked)

    monkeypatch.setattr(listener, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(silence, "launches_with_silence", silent)
    monkeypatch.setattr(silence, "mark_lost", lambda _, pin: marked.append(pin))
    rounds = listener.Listener(None)
    assert (lost_within(85), lost_within(15)) == (False, True)
    clock.now += 600  # It was frozen.
    assert (lost_within(85), lost_within(15)) == (False, True)
    clock.is_down = True
    with pytest.raises(Unavailable):
        lost_within(5)
    clock.is_down = False
    assert (lost_within(85), lost_within(15)) == (False, True)


def test_a_roll_call_goes_on_after_an_export_and_an_import(tmp_path, database_url):
    with Server(tmp_path / "old") as old:
        old.admin.save("open", OPEN)
        failed = Launch(old.admin, "open", "deleted", size=2)
        failed.task(0, failure="its port is taken").join()
        old.admin.delete(failed.path).raise_for_status()
        first, second = workers([Launch(old.admin, "open", size=2)], 2)
        first.join()
        Terminal(tmp_path / "home", **old.database).run("export", tmp_path / "backup")
    new = Server(tmp_path / "new", database_url)
    operator = Terminal(tmp_path / "home", **new.database)
    operator.run("import", tmp_path / "backup")
    operator.run("audit", "verify")
    with new:
        first.api = second.api = new.admin
        assert jobs_in(second.join()) == jobs_in(first.join()) == {"worker": ["n0:1", "n1:1"]}
        assert Launch(new.admin, "open", "deleted", size=2).task(0, "n0:1").join().status_code == 409
