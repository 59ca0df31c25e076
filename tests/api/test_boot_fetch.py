import gzip
import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from hypothesis import assume, given, settings

from clusterbook.api_types.forms import TaskForm
from clusterbook.errors import Invalid
from clusterbook.server.boot import shortcut
from clusterbook.server.boot.payloads import TaskPayload
from clusterbook.wire import formats
from clusterbook.wire.canonical import canonical
from clusterbook.wire.roster import Selector
from clusterbook.wire.schema import parse
from clusterbook.wire.task_encoder import TaskEncoder, stored_bytes
from clusterbook.wire.topology import topology
from tests.support.cases import hosts, server_def
from tests.support.core import convert, draft
from tests.support.servers import eventually
from tests.support.strategies import clusters

ONE, TWO = {"worker": ["a:1"]}, {"worker": ["a:1", "b:1"]}


@settings(max_examples=60)
@given(clusters())
def test_spliced_bytes_equal_a_fresh_encoding(value):
    try:
        made = draft(value)
    except Invalid:
        assume(False)
    encoder = TaskEncoder(made.body)
    assume(not encoder.roster.has_open_addresses)
    payloads = [TaskPayload(encoder, form) for form in get_args(TaskForm)]
    tasks = [
        (job, index, at) for job, listed in topology(made.message).items() for index, at in listed.items()
    ]
    for rank, (job, index, addresses) in enumerate(tasks):
        replica = addresses.count(",")
        expected = parse("ServerDef", made.body)
        expected.job_name, expected.task_index, expected.replica = job, index, replica
        if replica and not expected.port:
            expected.port = int(addresses.rpartition(":")[2])
        seat = encoder.roster.seat(Selector(job, index, replica))
        assert seat == encoder.roster.seat(Selector(None, rank, replica, len(tasks)))
        served = encoder.server_def(Selector(job, index, replica))
        assert served == canonical(expected)
        for payload in payloads:
            fresh = formats.write(expected, payload.form)
            plain, gzipped = (payload.body(seat, flag) for flag in (False, True))
            assert plain.shared + plain.own == gzip.decompress(gzipped.shared + gzipped.own) == fresh
            assert plain.sha256 == gzipped.sha256 == hashlib.sha256(fresh).hexdigest()
        assert stored_bytes(served, hashlib.sha256(made.body).hexdigest()) == made.body


@pytest.mark.parametrize("size", [2, 3000])
@pytest.mark.parametrize("encoding", ["identity", "gzip", "gzip;q=0, br"])
def test_a_task_gets_its_own_server_def(server, name, size, encoding):
    server.admin.save(name, {"worker": hosts(size)})
    path, accepts = f"/clusters/{name}/tasks/worker/1", {"Accept-Encoding": encoding}
    response = server.admin.get(path, headers=accepts)
    own = {"protocol": "grpc", "job_name": "worker", "task_index": 1}
    assert response.content == convert("ServerDef", server_def(own, worker=hosts(size)))
    assert response.headers["content-type"] == "application/protobuf"
    assert response.headers["clusterbook-version"] == "1"
    assert response.headers["clusterbook-sha256"] == hashlib.sha256(response.content).hexdigest()
    assert "Accept-Encoding" in response.headers["vary"]
    is_gzipped = encoding == "gzip" and size > 2
    assert ("content-encoding" in response.headers) == is_gzipped
    plain = server.admin.get(path, headers={"Accept-Encoding": "identity"})
    assert (response.headers["etag"] != plain.headers["etag"]) == is_gzipped
    assert (
        server.admin.get(path, headers=accepts | {"If-None-Match": response.headers["etag"]}).status_code
        == 304
    )


@pytest.mark.parametrize(
    ("method", "request_", "event", "status"),
    [
        ("GET", "tasks/worker/{}?launch=run", None, 200),
        ("GET", "ranks/{}?size=2&as=tf_config", None, 200),
        ("GET", "ranks/{}?size=3", None, 409),
        ("GET", "tasks/wroker/{}?", None, 404),
        ("GET", "launches/run/tasks/worker/{}?", None, 200),
        ("GET", "launches/run/ranks/{}?pin=false", None, 200),
        ("PUT", "launches/run/tasks/worker/{}?", None, 202),
        ("PUT", "launches/run/ranks/{}?replica=1", None, 404),
        ("POST", "launches/run/tasks/worker/{}/reports?", "beat", 202),
    ],
)
def test_the_route_answers_as_the_fast_path_does(sqlite_server, name, method, request_, event, status):
    api, body = sqlite_server.admin, {"process": "secret"} | ({"event": event} if event else {})
    api.save(name, TWO)
    api.put(f"/clusters/{name}/launches/run/ranks/1", json={"process": "secret"})

    def answer(number, takes_fast_path):
        path, _, query = f"/clusters/{name}/{request_.format(number)}".partition("?")
        scope = {"method": method, "path": f"/api/v1{path}", "root_path": "", "query_string": query.encode()}
        assert (shortcut.route_for(scope) is not None) == takes_fast_path
        response = api.request(method, f"{path}?{query}", json=None if method == "GET" else body)
        return response.status_code, response.content, dict(response.headers, date="")

    fast = answer("1", takes_fast_path=True)
    assert fast == answer("0000000001", takes_fast_path=False)
    assert fast[0] == status


def test_ranks_go_chief_master_worker_ps_then_by_name(server, name):
    server.admin.save(
        name,
        {
            "actor": ["a:1"],
            "ps": ["b:1"],
            "worker": {"3": "c:1", "7": "d:1"},
            "chief": ["e:1"],
            "master": ["f:1"],
        },
    )
    configs = [
        server.admin.get(f"/clusters/{name}/ranks/{rank}?size=6&as=tf_config").json() for rank in range(6)
    ]
    tasks = [f"{config['task']['type']}/{config['task']['index']}" for config in configs]
    assert tasks == ["chief/0", "master/0", "worker/3", "worker/7", "ps/0", "actor/0"]


@pytest.mark.parametrize(
    ("request_", "status", "mentions"),
    [
        ("tasks/wroker/0?", 404, 'Did you mean "worker"'),
        ("tasks/worker/2?", 404, "0 to 1"),
        ("tasks/worker/-1?", 404, "0 to 1"),
        ("tasks/worker/0?replica=1&", 404, "1 replica"),
        ("tasks/worker/0?ref=9&", 404, "1 to 1"),
        ("tasks/worker/0?ref=prod&", 404, "prod"),
        ("tasks/worker/0?ref=&", 422, "cannot name"),
        ("tasks/worker/0?lauch=x&", 422, 'Did you mean "launch"'),
        ("tasks/worker/0_1?", 422, "plain digits"),
        ("ranks/2?", 404, "0 to 1"),
        ("ranks/0?size=3&", 409, "3 tasks"),
    ],
)
def test_a_fetch_that_fails_says_why_and_pins_nothing(server, name, request_, status, mentions):
    server.admin.save(name, TWO)
    response = server.admin.get(f"/clusters/{name}/{request_}launch=run")
    assert response.status_code == status
    assert mentions in response.json()["detail"]
    assert server.admin.get(f"/clusters/{name}/launches").json()["items"] == []


def test_an_empty_launch_id_is_not_taken_for_none(sqlite_server, name):
    sqlite_server.admin.save(name, TWO)
    assert sqlite_server.admin.get(f"/clusters/{name}/tasks/worker/0?launch=").status_code == 422


def test_a_launch_keeps_its_version_whatever_happens(server, name):
    api, path = server.admin, f"/clusters/{name}"

    def boot(**params):
        return api.get(f"{path}/tasks/worker/0", params=params)

    api.save(name, ONE)
    api.put(f"{path}/labels/prod", json={"version": 1})
    first = boot(launch="run", ref="prod")
    api.save(name, TWO)
    assert boot(launch="run").content == first.content
    assert boot(launch="run").headers["clusterbook-ref-version"] == "2"
    assert api.get(path, params={"launch": "run"}).json()["version"] == 1
    assert api.get(f"{path}/tasks/worker/1?launch=run").status_code == 404
    assert boot(launch="run", ref=2).status_code == 409

    api.delete(f"{path}/labels/prod")
    api.delete(path)
    assert boot(launch="run", ref="prod").content == first.content
    assert [boot(**params).status_code for params in ({}, {"ref": 1}, {"launch": "new"})] == [404] * 3

    api.post(f"{path}/restore")
    assert api.delete(f"{path}/launches/run").status_code == 204
    for refused in (boot(launch="run"), api.get(path, params={"launch": "run"})):
        assert (refused.status_code, "was deleted" in refused.json()["detail"]) == (409, True)


def test_a_pinned_launch_refuses_another_label_but_lets_its_own_move(server, name):
    api, path = server.admin, f"/clusters/{name}"

    def boot(ref):
        return api.get(f"{path}/ranks/0", params={"launch": "run", "ref": ref})

    def label(**versions):
        for text, version in versions.items():
            api.put(f"{path}/labels/{text}", json={"version": version}).raise_for_status()

    api.save(name, ONE)
    api.save(name, TWO)
    label(prod=1, canary=1)
    assert [boot(ref).status_code for ref in ("prod", "canary", "1", "latest")] == [200] * 4
    label(prod=2, canary=2)
    assert boot("prod").headers["clusterbook-version"] == "1"
    assert [boot(ref).status_code for ref in ("canary", "prdo", "2", "v2")] == [409] * 4
    assert '"canary" names version 2' in boot("canary").json()["detail"]


def test_the_board_shows_who_has_fetched(server, name):
    server.admin.save(name, {"worker": hosts(1200), "ps": ["p:1"]})
    for task in ("tasks/worker/1100", "tasks/worker/0", "ranks/1200", "tasks/worker/0"):
        server.admin.get(f"/clusters/{name}/{task}?launch=run")

    def full_board():
        board = server.admin.get(f"/clusters/{name}/launches/run").json()
        return board if len(board["fetched"]) == 3 else None

    board = eventually(full_board)
    assert board["fetched"] == ["worker/0", "worker/1100", "ps/0"]
    assert (len(board["missing"]), board["missing"][0]) == (1198, "worker/1")
    assert board["fetches"][0]["address"] == "127.0.0.1"

    server.admin.get(f"/clusters/{name}/ranks/0?launch=later")
    page = server.admin.get(f"/clusters/{name}/launches?limit=1").json()
    [older] = server.admin.get(f"/clusters/{name}/launches", params={"cursor": page["next"]}).json()["items"]
    assert (page["items"][0]["id"], older["id"], older["fetched_count"]) == ("later", "run", 3)
    for launch, expected in (("run", [older]), ("ru", [])):
        assert server.admin.get(f"/clusters/{name}/launches?id={launch}").json()["items"] == expected


@pytest.mark.parametrize("suffix", ["", "/tasks/worker/0"])
def test_a_waiter_is_woken_by_a_change_to_what_it_asked_for(server, name, suffix):
    api, path = server.admin, f"/clusters/{name}{suffix}"
    api.save(name, ONE)
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    seen = {"If-None-Match": api.get(path).headers["etag"]}
    assert api.get(f"{path}?wait=0.2", headers=seen).status_code == 304
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"{path}?ref=prod&wait=50", headers=seen)
        api.save(name, TWO)
        time.sleep(0.3)
        assert not waiting.done()
        api.put(f"/clusters/{name}/labels/prod", content=json.dumps({"version": 2}))
        assert waiting.result().headers["clusterbook-version"] == "2"


def test_revoking_a_token_ends_its_wait(server, name):
    server.admin.save(name, ONE)
    reader, path = server.api(server.token("reader", name)), f"/clusters/{name}/tasks/worker/0"
    seen = {"If-None-Match": reader.get(path).headers["etag"]}
    with ThreadPoolExecutor() as pool:
        eventually(lambda: server.metric("clusterbook_waiters") == 0)
        waiting = pool.submit(reader.get, f"{path}?wait=50", headers=seen)
        eventually(lambda: server.metric("clusterbook_waiters") == 1)
        server.admin.delete(f"/tokens/{name}")
        assert waiting.result().status_code == 401


def test_a_fetch_is_checked_in_full_just_after_another_with_the_same_query(server, name):
    server.admin.save(name, TWO)
    path = f"/clusters/{name}/tasks/worker/0"
    outsider, reader = (
        server.api(server.token("reader", scope="x-*")),
        server.api(server.token("reader", name)),
    )
    statuses = [api.get(path).status_code for api in (reader, outsider, server.api("wrong"), reader)]
    assert statuses == [200, 403, 401, 200]

    server.admin.save(name, {"worker": hosts(3)})
    assert reader.get(path).headers["clusterbook-version"] == "2"
    server.admin.delete(f"/tokens/{name}")
    assert reader.get(path).status_code == 401

    expiring = server.api(server.token("reader", expires_in=0.4))
    expiring.get(path)
    time.sleep(0.5)
    assert "expired" in expiring.get(path).json()["detail"]
