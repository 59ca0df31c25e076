import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cases import hosts, load, server_def

ONE, TWO = {"worker": ["a:1"]}, {"worker": ["a:1", "b:1"]}
PROTOBUF = {"Accept": "application/protobuf"}


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [("clusters", ONE, TWO), ("profiles", {}, {"compressionAlgorithm": "gzip"})],
)
def test_a_save_must_name_the_version_that_it_builds_on(server, name, kind, first, second):
    api, path = server.admin, f"/{kind}/{name}"
    assert api.put(path, json=first, headers={"If-Match": "*"}).status_code == 412
    created = api.put(path, json=first, params={"message": "first"})
    assert (created.status_code, created.json()["author"], created.json()["message"]) == (
        201,
        "admin",
        "first",
    )
    based = {"If-Match": created.headers["etag"]}

    assert api.put(path, json=second).status_code == 428
    assert api.put(path, json=second, headers={"If-Match": "W/" + based["If-Match"]}).status_code == 412
    assert api.put(path, json=second, headers=based).json()["version"] == 2
    assert api.put(path, json=first, headers=based).status_code == 412
    for headers in ({}, based):
        retried = api.put(path, json=second, headers=headers)
        assert (retried.status_code, retried.json()["version"]) == (200, 2)
    assert api.get(path, params={"ref": 1}).json() == created.json()


def test_the_etag_of_any_form_serves_as_a_base(server, name):
    server.admin.save(name, {"worker": hosts(200)})
    read = server.admin.get(f"/clusters/{name}", params={"as": "text"})
    assert read.headers["content-encoding"] == "gzip"
    assert server.admin.put(
        f"/clusters/{name}", json=ONE, headers={"If-Match": read.headers["etag"]}
    ).is_success


def test_a_dry_run_shows_the_changes_and_stores_nothing(server, name):
    server.admin.save(name, ONE)
    tried = server.admin.put(f"/clusters/{name}?dry_run=true", json=TWO).json()
    assert (tried["version"], tried["changes"]) == (2, [{"path": "worker/1", "before": None, "after": "b:1"}])
    assert server.admin.get(f"/clusters/{name}").json()["version"] == 1
    assert server.admin.put(f"/clusters/{name}-new?dry_run=true", json=TWO).status_code == 200
    assert server.admin.get(f"/clusters/{name}-new").status_code == 404


@pytest.mark.parametrize("form", ["protobuf", "delimited", "json", "text"])
def test_every_form_that_comes_out_goes_back_in_unchanged(server, name, form):
    saved = server.admin.save(
        name, server_def({"default_session_config": {"rpc_options": {}}}, worker=hosts(3))
    )
    content = server.admin.get(f"/clusters/{name}", params={"as": form}).content
    again = server.admin.put(f"/clusters/{name}", params={"from": form}, content=content, headers=PROTOBUF)
    assert (again.status_code, hashlib.sha256(again.content).hexdigest()) == (200, saved["sha256"])


def test_convert_gives_canonical_bytes(sqlite_server):
    for case in load("canonical"):
        path = f"/convert/{case['message']}"
        assert sqlite_server.admin.post(path, json=case["json"]).content.hex() == case["hex"]
        binary = {"content": bytes.fromhex(case["hex"]), "headers": {"Content-Type": "application/protobuf"}}
        assert sqlite_server.admin.post(path, **binary).content.hex() == case["hex"]


@pytest.mark.parametrize(
    ("suffix", "body", "mentions"),
    [
        ("", '{"worker": ["a:1", "a:1"]}', "a:1"),
        ("", "", "empty"),
        ("?dryrun=true", ONE, 'Did you mean "dry_run"'),
        ("?dry_run=true&dry_run=false", ONE, "twice"),
        ("?from=yaml", ONE, "yaml"),
        ("?from=raw", ONE, "raw"),
        ("?message=a%00b", ONE, "\\x00"),
        ("?message=" + "m" * 5000, ONE, "4,096"),
        ("?strategy=parameter_server", ONE, '"ps"'),
        ("?profile=absent", ONE, "absent"),
        ("%0A", ONE, "cannot name a cluster"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_a_problem_that_names_the_cause_and_stores_nothing(server, name, suffix, body, mentions):
    response = server.admin.put(
        f"/clusters/{name}{suffix}", content=body if isinstance(body, str) else json.dumps(body)
    )
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert mentions in response.json()["findings"][0]["message"]
    assert server.admin.get(f"/clusters/{name}").status_code == 404


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(sqlite_server, name, chunked):
    body = b" " * (16 * 1024 * 1024 + 1)
    response = sqlite_server.admin.put(f"/clusters/{name}", content=iter([body]) if chunked else body)
    assert response.status_code == 413
    assert "16 MiB" in response.json()["detail"]


def test_a_wrong_method_is_told_the_right_ones(sqlite_server):
    assert sqlite_server.admin.patch("/clusters/c").headers["allow"] == "DELETE, GET, PUT"


def test_large_saves_that_race_all_land(server, name):
    server.admin.save(name, ONE)
    with ThreadPoolExecutor() as pool:
        saved = pool.map(lambda n: server.admin.save(name, {"worker": hosts(30_000, f"n{n}-")}), range(3))
    assert sorted(version["version"] for version in saved) == [2, 3, 4]


def test_the_strategy_stays_until_a_save_names_another(server, name):
    server.admin.save(name, ONE, strategy="multi_worker")
    assert server.admin.put(f"/clusters/{name}?dry_run=true", json={"learner": ["a:1"]}).status_code == 422
    assert server.admin.save(name, TWO)["strategy"] == "multi_worker"
    assert server.admin.save(name, TWO, strategy="server")["version"] == 3


def test_a_profile_is_copied_in_and_its_users_can_fall_behind(server, name):
    api = server.admin

    def users():
        return [
            (user["name"], user["behind"]) for user in api.get(f"/profiles/{name}/clusters").json()["items"]
        ]

    api.save(name, {"compression_algorithm": "GZIP"}, kind="profiles")
    first = api.save(name, ONE, profile=name)
    assert first["definition"]["default_session_config"] == {"rpc_options": {"compression_algorithm": "gzip"}}
    api.save(name, {"num_channels_per_target": 2}, kind="profiles")
    assert api.get(f"/clusters/{name}").json() == first
    assert (api.save(name, TWO)["profile"], users()) == (f"{name}@1", [(name, True)])
    assert (api.save(name, TWO, profile=name)["profile"], users()) == (f"{name}@2", [(name, False)])
    assert api.save(name, TWO, profile=f"{name}@1")["profile"] == f"{name}@1"
    assert (api.save(name, server_def(worker=["a:1"]))["profile"], users()) == (None, [])


def test_of_racing_writers_with_one_base_exactly_one_wins(server, name):
    path = f"/clusters/{name}"
    based = {"If-Match": server.admin.put(path, json=ONE).headers["etag"]}
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(
            lambda n: server.admin.put(path, json={"worker": [f"n{n}:1"]}, headers=based), range(12)
        )
    assert sorted(answer.status_code for answer in answers) == [200] + [412] * 11


def test_lists_are_searched_and_paged(server, name):
    names = [f"{name}{suffix}" for suffix in ("-a", ".b", "_c", "_d", "zz")]
    for listed in reversed(names):
        server.admin.save(f"paged-{listed}", ONE)
    found, cursor = [], ""
    while cursor is not None:
        page = server.admin.get(
            "/clusters", params={"q": f"Paged-{name}", "limit": 2, "cursor": cursor}
        ).json()
        found += [item["name"] for item in page["items"]]
        cursor = page["next"]
    assert found == [f"paged-{listed}" for listed in names]
    assert len(server.admin.get("/clusters", params={"q": f"paged-{name}_"}).json()["items"]) == 2


def test_a_reader_may_make_a_dry_run_within_its_scope(sqlite_server, name):
    reader = sqlite_server.api(sqlite_server.token("reader", scope=name))
    assert reader.put(f"/clusters/{name}?dry_run=true", json=ONE).json()["changes"]
    assert reader.put(f"/clusters/{name}-other?dry_run=true", json=ONE).status_code == 403
    assert reader.put(f"/clusters/{name}", json=ONE).status_code == 403
