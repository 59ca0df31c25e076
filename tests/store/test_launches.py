"""What becomes of launches over time: silence, pruning, and the upgrade from 0.1.0."""

import pytest
from sqlalchemy import text

from clusterbook.errors import Conflict
from clusterbook.store import migrate
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions import labels
from clusterbook.store.launching import boards, fetches, launch_lists, launches
from clusterbook.store.launching.roll_call import silence
from clusterbook.store.names import Key
from tests.support.history import ADMIN, RESNET, execute, save
from tests.support.roll_call import Launch, gather
from tests.support.servers import Server

LONG_AGO = "'2020-01-01T00:00:00.000000Z'"


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def installation(request, tmp_path_factory):
    """A server of its own, whose rows the tests make older."""
    folder = tmp_path_factory.mktemp("launches")
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with Server(folder, url) as server:
        database = Database(url or folder / "data" / "clusterbook.db")
        yield server.admin, database
        database.close()


def started(api, name, launch_id="run", **body):
    api.save(name, {"worker": ["*", "*"]})
    launch = Launch(api, name, launch_id)
    tasks = [launch.task(f"worker/{index}", f"{name}-n{index}:1", **body) for index in range(2)]
    gather(*tasks)
    return launch, tasks


def test_a_silent_member_is_lost_until_it_is_heard_again(installation, name):
    api, database = installation
    launch, (first, second) = started(api, name, beats=True)
    never_beats, _ = started(api, name, "plain")
    execute(database, f"UPDATE members SET seen_at = {LONG_AGO} WHERE name = :name", name=name)
    first.report("beat")
    [pin] = [pin for pin in silence.launches_with_silence(database) if pin.name == name]
    silence.mark_lost(database, pin)
    assert launch.states() == {"worker/0": "running", "worker/1": "lost"}
    assert launch.board()["cause"].startswith(f"worker/1 at {name}-n1:1 is lost")
    second.report("beat")
    assert launch.board()["state"] == never_beats.board()["state"] == "running"


def test_lists_have_what_is_running_or_has_just_failed(installation, name):
    api, database = installation
    started(api, name, "running", machine="Gpu7")
    for launch_id, exit_code in (("failed", 1), ("succeeded", 0)):
        for task in started(api, name, launch_id)[1]:
            task.report("exited", exit_code=exit_code)
    outsider = Caller("outsider", "reader", scope="other")

    def activity(caller=ADMIN):
        return [info["id"] for info in launch_lists.activity(database, caller, [name]).get(name, [])]

    assert (activity(), activity(outsider)) == (["failed", "running"], [])
    execute(database, f"UPDATE attempts SET changed_at = {LONG_AGO} WHERE name = :name", name=name)
    assert activity() == ["running"]
    with database.read() as session:
        assert [info["id"] for info in launch_lists.running(session, Key("clusters", name))] == ["running"]
        found = launch_lists.running_on(session, ADMIN, f"{name}-n1")
        assert found == [(name, "running", 1, "worker/1", f"{name}-n1:1")]
        assert len(launch_lists.running_on(session, ADMIN, "gpu7")) == 2
        assert launch_lists.running_on(session, ADMIN, f"{name}-n") == []
        assert launch_lists.running_on(session, outsider, "gpu7") == []
    execute(database, f"UPDATE launches SET last_fetch_at = {LONG_AGO} WHERE name = :name", name=name)
    with database.read() as session:
        assert launch_lists.running(session, Key("clusters", name)) == []
        assert launch_lists.running_on(session, ADMIN, "gpu7") == []


def test_pruning_keeps_a_cause_and_the_addresses_that_may_be_in_use(installation, name):
    api, database = installation
    started(api, name, "running")
    ended, tasks = started(api, name, "ended")
    for task in tasks:
        task.report("exited", exit_code=1)
    execute(database, f"UPDATE launches SET last_fetch_at = {LONG_AGO} WHERE name = :name", name=name)
    fetches.prune(database)
    assert api.get(f"/clusters/{name}/ranks/0?launch=running").status_code == 200
    board = ended.board()
    assert (board["pruned"], board["tasks"], "status 1" in board["cause"]) == (True, [], True)
    assert started(api, name, "ended")[0].board()["attempt"] == 2


def test_a_pruned_board_calls_nobody_missing_after_one_more_fetch(database):
    save(database, RESNET, {"worker": ["a:1", "b:1"]})
    pin = launches.pin(database, ADMIN, RESNET, "1", "run", 1, 2).pin
    for _ in range(2):
        execute(database, f"UPDATE launches SET last_fetch_at = {LONG_AGO}")
        fetches.prune(database)
        assert boards.board(database, ADMIN, RESNET, "run")["fetched"] == []
        fetches.record(database, {pin: {(1, 0): (1_800_000_000_000, "192.0.2.2")}})
        board = boards.board(database, ADMIN, RESNET, "run")
        assert (board["fetched"], board["missing"], board["pruned"]) == (["worker/1"], [], True)


def test_a_launch_that_0_1_0_pinned_keeps_its_ranks_and_its_label_and_holds_no_roll_call(installation, name):
    api, database = installation
    key = Key("clusters", name)
    for port in (1, 2):
        save(
            database,
            key,
            {"master": [f"m:{port}"], "worker": ["a:1,b:1"]},
            seen_stamps="*" if port > 1 else None,
        )
    for label, ref in (("canary", "1"), ("prod", "1"), ("canary", "2")):
        labels.set_label(database, ADMIN, key, label, ref)
    launches.pin(database, ADMIN, key, "prod", "old", 1, 3)
    execute(
        database,
        "UPDATE launches SET ref = NULL, owner = NULL, seat_count = NULL WHERE name = :name",
        """INSERT INTO board_parts VALUES (:name, 'old', 0, 1, '{"0": [1800000000000, "192.0.2.2"]}')""",
        name=name,
    )
    labels.set_label(database, ADMIN, key, "prod", "2")
    launch = Launch(api, name, "old")
    assert (launch.board()["fetched"], launch.board()["missing"]) == (["worker/0"], ["master/0"])

    def first_rank(**query):
        return api.get(f"/clusters/{name}/ranks/0", params={"as": "tf_config", **query})

    assert first_rank(launch="old", ref="prod").json()["task"]["type"] == "worker"
    assert first_rank(launch="new", ref="1").json()["task"]["type"] == "master"
    assert [first_rank(launch="old", ref=ref).status_code for ref in ("canary", "prdo")] == [409, 409]
    assert launch.task(1, proves=True).join().headers["clusterbook-stage"] == "started"


def test_the_upgrade_remembers_the_ids_that_0_1_0_deleted(tmp_path, database_url):
    database = Database(database_url or tmp_path / "clusterbook.db")
    entry = text(
        "INSERT INTO audit (sequence, time, actor, address, action, kind, record, version, detail,"
        " previous_hash, hash) VALUES (:sequence, '', 'admin', '',"
        " 'launch_delete', 'clusters', 'resnet', 1, :detail, '', '')"
    )
    with database.write() as session:
        migrate.upgrade(session.connection(), "0001")
        for sequence, launch_id in enumerate(("gone", "gone", "pinned-again"), start=100):
            session.connection().execute(
                entry, {"sequence": sequence, "detail": f'{{"launch": "{launch_id}"}}'}
            )
    execute(
        database,
        f"INSERT INTO launches VALUES ('resnet', 'pinned-again', 1, {LONG_AGO}, 'admin', {LONG_AGO}, false)",
    )
    migrate.migrate(database)
    save(database, RESNET, {"worker": ["a:1"]})
    with pytest.raises(Conflict, match="was deleted"):
        launches.pinned_version(database, ADMIN, RESNET, "gone")
    assert launches.pinned_version(database, ADMIN, RESNET, "pinned-again") == 1
    database.close()
