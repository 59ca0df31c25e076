from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.roll_call import Launch, gather, jobs_in, refusal, to_dial
from tests.support.servers import eventually

PAIR = {"worker": ["*", "*"]}


def launch_of(server, name, cluster, strategy=None, **query):
    server.admin.save(name, cluster, **({"strategy": strategy} if strategy else {}))
    return Launch(server.admin, name, **query)


def workers(launch, count=2, port=2222, **body):
    return [launch.task(f"worker/{index}", f"n{index}:{port}", **body) for index in range(count)]


def test_open_addresses_are_filled_once_all_have_joined(server, name):
    cluster = {"chief": ["*:7000"], "worker": ["*+"], "ps": ["fixed:1"]}
    launch = launch_of(server, name, cluster, size=5)
    tasks = [launch.task(rank, f"n{rank}:2222") for rank in range(5)]
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(task.join, wait=50) for task in tasks[:3]]
        eventually(lambda: tasks[3].join().json()["waiting_for"] == ["ps/0"])
        board = launch.board()
        assert (board["state"], board["attempt"], board["missing"]) == ("gathering", 1, ["ps/0"])
        answers = [tasks[4].join(), *(answer.result() for answer in held)]
    expected = {"chief": ["n0:7000"], "worker": ["n1:2222", "n2:2222", "n3:2222"], "ps": ["fixed:1"]}
    assert [jobs_in(answer) for answer in answers] == [expected] * 4
    fetched = server.admin.get(f"/clusters/{name}/ranks/4?launch=run&size=5")
    assert fetched.content == answers[0].content
    assert jobs_in(server.admin.get(f"/clusters/{name}?launch=run&as=protobuf")) == expected
    assert launch.board()["state"] == "running"
    assert launch.board()["tasks"][1] == {
        "task": "worker/0",
        "state": "running",
        "address": "n1:2222",
        "host": "n1",
        "exit_code": None,
    }


@pytest.mark.parametrize("form", ["protobuf", "json", "text", "tf_config", "delimited"])
def test_no_task_is_served_an_open_address(sqlite_server, name, form):
    launch, api = launch_of(sqlite_server, name, PAIR), sqlite_server.admin
    for query in ("", "&launch=run"):
        assert "open addresses" in refusal(api.get(f"/clusters/{name}/ranks/0?as={form}{query}"))
    assert api.get(f"/clusters/{name}/launches").json()["items"] == []
    workers(launch)[0].join()
    assert "not every task" in refusal(api.get(f"/clusters/{name}/tasks/worker/0?as={form}&launch=run"))
    assert "not every task" in refusal(api.get(f"/clusters/{name}?as=json&launch=run"))


def test_a_task_learns_its_place_and_keeps_that_version(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"chief": ["c:1"], "worker": ["*:9+"]}, "multi_worker")
    assert "--size" in refusal(launch.task(1).place())
    assert "at least 2" in refusal(launch.task(0).place(size=1))
    assert launch.task("chief/0").place(pin=False).json()["rank"] is None
    assert sqlite_server.admin.get(launch.path).status_code == 404
    place = launch.task("worker/2").place(job_size=3).json()
    assert (place["rank"], place["size"], place["address"], place["strategy"]) == (
        3,
        4,
        "*:9",
        "multi_worker",
    )
    sqlite_server.admin.save(name, PAIR)
    place = launch.task(0).place(size=4).json()
    assert (place["version"], place["ref_version"], place["job"], place["address"]) == (1, 2, "chief", "c:1")


def test_only_the_growing_job_needs_to_know_the_size(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["*+"], "ps": ["*"]})
    ps, (first, second) = launch.task("ps/0", "p:1"), workers(launch)
    assert (ps.join().status_code, first.join(job_size=2).status_code) == (202, 202)
    assert "are 3 in all" in refusal(second.join(job_size=4))
    assert jobs_in(second.join()) == jobs_in(ps.join()) == {"worker": ["n0:2222", "n1:2222"], "ps": ["p:1"]}


def test_programs_start_only_once_all_have_proved(server, name):
    launch = launch_of(server, name, {"worker": ["*"] * 5})
    *provers, plain = [*workers(launch, 4, proves=True), launch.task("worker/4", "plain:1")]
    *answers, _ = gather(*provers, plain)
    assert {peer["address"] for answer in answers for peer in to_dial(answer)} == {
        f"n{i}:2222" for i in range(4)
    }
    assert all(len(to_dial(answer)) <= 2 for answer in answers)
    assert answers[0].headers["clusterbook-stage"] == "proving"
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(task.report, "proved", wait=50) for task in provers[:3]]
        eventually(lambda: provers[3].report("beat").json()["waiting_for"] == ["worker/3"])
        assert launch.board()["state"] == "gathering"
        assert provers[3].report("proved").json()["stage"] == "started"
        assert [answer.result().status_code for answer in held] == [200] * 3


def test_every_task_is_told_the_first_cause(server, name):
    launch = launch_of(server, name, {"worker": ["*"] * 3})
    waiting, _, late = workers(launch, 3)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(waiting.join, wait=50)
        eventually(lambda: server.admin.get(launch.path).json().get("fetched"))
        cause = refusal(launch.task("worker/1", "n1:1", machine="gpu1", failure="port 1 is taken").join())
        assert cause == "worker/1 on gpu1 (n1:1) could not start: port 1 is taken."
        assert refusal(held.result()) == refusal(late.join()) == refusal(waiting.join()) == cause
    assert refusal(waiting.report("failed", reason="another reason")) == cause
    assert (launch.board()["state"], launch.board()["cause"]) == ("failed", cause)
    assert launch.states() == {"worker/0": "stopped", "worker/1": "failed", "worker/2": "stopped"}

    def entries():
        return server.admin.get("/audit", params={"record": name, "action": "launch_fail"}).json()["items"]

    assert eventually(entries)[0]["detail"] == {"launch": "run", "attempt": 1, "cause": cause}
    assert gather(*workers(launch, 3))[0].headers["clusterbook-attempt"] == "2"
    assert [attempt["cause"] for attempt in launch.board()["attempts"]] == [None, cause]
    server.admin.delete(launch.path)
    assert len(entries()) == 1


@pytest.mark.parametrize("event", ["failed", "beat"])
def test_a_failed_dial_names_the_task_that_was_dialled(sqlite_server, name, event):
    launch = launch_of(sqlite_server, name, {"worker": ["a:1", "typo:1"]})
    first, second = workers(launch, proves=True, machine="gpu")
    [peer] = to_dial(gather(first, second)[0])
    first.report(event, reason="the name does not resolve", peer=peer)
    assert refusal(second.report("gave_up")) == (
        "worker/1 on gpu (typo:1) could not be reached from worker/0 on gpu: the name does not resolve."
    )


def test_giving_up_names_who_is_absent(server, name):
    launch = launch_of(server, name, {"worker": ["a:1", "b:1", "c:1"]})
    first, *_ = workers(launch)
    first.join()
    assert refusal(first.report("gave_up")).startswith("worker/1, worker/2 did not arrive")
    assert launch.board()["missing"] == ["worker/1", "worker/2"]


def test_a_task_that_was_absent_may_be_the_first_of_the_next_run(sqlite_server, name):
    launch = launch_of(sqlite_server, name, PAIR)
    first, _ = workers(launch)
    first.join()
    first.report("gave_up")
    with ThreadPoolExecutor() as pool:
        again, was_absent = workers(launch)
        held = pool.submit(was_absent.join, wait=50)
        assert again.join(wait=50).status_code == held.result().status_code == 200


def test_two_members_cannot_share_an_address(server, name):
    launch = launch_of(server, name, {"worker": ["*:2222"] * 3})
    first = launch.task(0, "Node.:1")
    first.join()
    assert "same address as worker/0" in refusal(launch.task(1, "node:2").join())
    assert "same address" in refusal(first.join())


def test_a_restarted_process_takes_its_seat_unless_the_first_is_still_there(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["*"] * 3})
    launch.task(0, "dead:1").join()
    assert jobs_in(gather(*workers(launch, 3))[0])["worker"][0] == "n0:2222"

    launch = Launch(sqlite_server.admin, name, "shared")
    ours, theirs = launch.task(0, "ours:1"), launch.task(0, "theirs:1")
    ours.join()
    theirs.join()
    assert refusal(ours.join()) == refusal(theirs.join())
    assert launch.board()["cause"].startswith("Two processes say that they are worker/0")


def test_a_task_that_comes_back_to_open_addresses_begins_the_next_attempt(server, name):
    launch = launch_of(server, name, PAIR, "multi_worker")
    old = workers(launch)
    gather(*old)
    server.admin.save(name, {"worker": ["*"]})
    new = workers(launch, port=3333)
    assert new[1].join().json() == {
        "attempt": 2,
        "stage": "joining",
        "waiting_count": 1,
        "waiting_for": ["worker/0"],
    }
    assert "was started again" in refusal(old[0].join())
    assert server.admin.get(f"/clusters/{name}/ranks/0?launch=run").status_code == 409
    assert jobs_in(new[0].join()) == {"worker": ["n0:3333", "n1:3333"]}
    assert old[0].report("exited", exit_code=1).status_code == 200
    assert launch.board()["state"] == "running"


def test_a_task_of_fixed_addresses_comes_back_at_once(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["a:1", "b:1"]})
    first, second = workers(launch)
    gather(first, second)
    assert "taken" in refusal(launch.task("worker/0", failure="its port is taken").join())
    assert launch.board()["state"] == "running"
    second.report("exited", exit_code=1)
    assert "taken" in refusal(launch.task("worker/1", failure="its port is taken").join())
    assert "status 1" in launch.board()["cause"] and "taken" in launch.board()["notes"][0]["text"]
    answer = launch.task("worker/1", proves=True).join()
    assert (answer.headers["clusterbook-stage"], to_dial(answer)) == ("started", [])
    board = launch.board()
    assert (board["state"], board["attempt"], board["cause"]) == ("running", 1, None)


def test_each_crash_of_a_restarted_launch_is_its_cause_and_is_audited(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["a:1", "b:1"]})

    def crash(task, exit_code):
        task.report("exited", exit_code=exit_code)
        cause = f"worker/0 at a:1 exited with status {exit_code}."
        assert launch.board()["cause"] == cause
        query = {"record": name, "action": "launch_fail"}
        eventually(lambda: cause in sqlite_server.admin.get("/audit", params=query).text)

    for exit_code in (3, 4):
        first, second = workers(launch)
        gather(first, second)
        crash(first, exit_code)
        second.report("exited", signal=15)
    again, _ = workers(launch)
    again.join()
    crash(again, 5)  # Before the other has come back.


def test_those_that_were_proving_follow_a_restarted_task_into_the_next_attempt(server, name):
    launch = launch_of(server, name, PAIR)
    dead, alive = workers(launch, proves=True)
    gather(dead, alive)
    restarted, _ = workers(launch, port=3333, proves=True)
    assert restarted.join().json()["waiting_for"] == ["worker/1"]
    assert "was started again" in refusal(alive.report("proved"))
    assert jobs_in(alive.join()) == jobs_in(restarted.join()) == {"worker": ["n0:3333", "n1:2222"]}
    assert [task.report("proved").status_code for task in (alive, restarted)] == [202, 200]
    assert "Two processes" in refusal(dead.join())
    assert (launch.board()["state"], launch.board()["attempt"]) == ("running", 2)


def test_under_parameter_servers_a_task_rejoins_at_its_address_and_the_chief_decides(server, name):
    launch = launch_of(server, name, {"chief": ["*"], "worker": ["*"], "ps": ["*"]}, "parameter_server")
    chief, worker, ps = (launch.task(f"{job}/0", f"{job}:1") for job in ("chief", "worker", "ps"))
    gather(chief, worker, ps)
    worker.report("exited", signal=9)
    assert launch.board()["cause"] == "worker/0 at worker:1 was killed by SIGKILL."
    again = launch.task("worker/0", worker.place().json()["previous_address"])
    assert again.join().headers["clusterbook-attempt"] == "1"
    chief.report("exited", exit_code=0)
    ps.report("exited", signal=15)
    assert (launch.board()["state"], launch.states()["ps/0"]) == ("succeeded", "stopped")
    assert launch.task("worker/0", "worker:1").join().json()["attempt"] == 2


def test_exits_tails_and_notes_reach_the_board(server, name):
    launch = launch_of(server, name, PAIR)
    first, second = workers(launch, machine="gpu")
    gather(first, second)
    for _ in range(2):
        first.report("beat", notes=["Its TensorFlow lacks a field."])
        second.report("exited", exit_code=3, tail="Traceback\n\x1b[31m\0boom")
    first.report("exited", exit_code=1)
    board = launch.board()
    assert board["cause"] == "worker/1 on gpu (n1:2222) exited with status 3."
    assert [task["exit_code"] for task in board["tasks"]] == [1, 3]
    assert board["tasks"][1]["tail"] == "Traceback\n\\x1b[31m\\x00boom"
    assert board["notes"] == [{"text": "Its TensorFlow lacks a field.", "tasks": ["worker/0"]}]


def test_an_evaluator_is_awaited_only_for_its_address(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["*"], "evaluator": ["e:1"]})
    assert launch.task("worker/0", "n:1").join().status_code == 200
    assert launch.task("evaluator/0").join().headers["clusterbook-attempt"] == "1"
    sqlite_server.admin.save(name, {"worker": ["*"], "evaluator": ["*"]})
    waiting = Launch(sqlite_server.admin, name, "open").task("worker/0", "n:1").join()
    assert waiting.json()["waiting_for"] == ["evaluator/0"]


def test_replicas_are_counted_one_by_one(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["a:1,b:2"]})
    assert launch.task(0).join().json()["waiting_for"] == ["worker/0 replica 1"]
    assert launch.task(0).join(replica=1).status_code == 200
    sqlite_server.admin.get(f"/clusters/{name}/ranks/0?replica=1&launch=fetched")
    only_fetched = Launch(sqlite_server.admin, name, "fetched")
    eventually(lambda: only_fetched.states() == {"worker/0": "missing", "worker/0 replica 1": "fetched"})
    listed = sqlite_server.admin.get(f"/clusters/{name}/launches").json()["items"]
    assert [(i["state"], i["fetched_count"], i["task_count"]) for i in listed] == [
        (None, 1, 2),
        ("running", 2, 2),
    ]


def test_a_guessed_id_is_refused_once_its_launch_has_ended_and_the_ref_has_moved(sqlite_server, name):
    launch = launch_of(sqlite_server, name, {"worker": ["*"]}, guessed=True)
    [task] = workers(launch, 1)
    task.join()
    sqlite_server.admin.save(name, PAIR)
    assert task.place().status_code == 200
    task.report("exited", exit_code=0)
    [again] = workers(launch, 1)
    assert "--launch" in refusal(again.place()) == refusal(again.join())
    assert again.join(guessed=False).headers["clusterbook-version"] == "1"


def test_another_reader_can_neither_fill_an_address_nor_report(server, name):
    launch = launch_of(server, name, {"worker": ["*", "fixed:1"]})
    ours, fixed = workers(launch)
    ours.place()
    theirs = Launch(server.api(server.token("reader")), name)
    assert "begun by" in refusal(theirs.task("worker/0", "evil:1").join(), 403)
    gather(ours, fixed)
    refusal(theirs.task("worker/1").join(), 403)
    refusal(theirs.task("worker/0").report("exited", exit_code=1), 403)
    outsider = Launch(server.api(server.token("reader", scope="other-*")), name).task("worker/0", "evil:1")
    for answer in (outsider.place(), outsider.join(), outsider.report("beat")):
        assert "scope" in refusal(answer, 403)
    assert (launch.board()["state"], launch.board()["attempt"]) == ("running", 1)


@pytest.mark.parametrize("ending", ["revoke", "delete"])
def test_a_held_join_ends_with_its_token_or_its_launch(server, name, ending):
    server.admin.save(name, PAIR)
    launch = Launch(server.api(server.token("reader", name)), name)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(workers(launch)[0].join, wait=50)
        eventually(lambda: server.admin.get(launch.path).json().get("fetched"))
        server.admin.delete(f"/tokens/{name}" if ending == "revoke" else launch.path)
        assert held.result().status_code == (401 if ending == "revoke" else 404)


@pytest.mark.parametrize(
    "body",
    [
        {"process": "p"},
        {"process": "", "address": "a:1"},
        {"address": "a:1"},
        {"process": "p", "adress": "a:1"},
        *(
            {"process": "p", "address": bad}
            for bad in ("*", "*:1", "a", "a:0", "a:1,b:1", "a:99999", "\0:1", 7)
        ),
    ],
)
def test_a_bad_join_is_refused_and_pins_nothing(sqlite_server, name, body):
    launch = launch_of(sqlite_server, name, PAIR)
    assert sqlite_server.admin.put(f"{launch.path}/ranks/0", json=body).status_code == 422
    assert sqlite_server.admin.get(launch.path).status_code == 404
