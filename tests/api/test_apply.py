import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.cases import server_def
from tests.support.servers import unique


def cluster(name, workers="gpu[1-4]", **more):
    return json.dumps({"kind": "Cluster", "name": name, "jobs": {"worker": workers}, **more})


def profile(name, algorithm="gzip", **more):
    return json.dumps(
        {"kind": "Profile", "name": name, "options": {"compression_algorithm": algorithm}, **more}
    )


def apply(api, *manifests, status=200, **params):
    files = {f"{number}.yaml": text for number, text in enumerate(manifests)}
    response = api.post("/apply", params=params, json={"files": files})
    assert response.status_code == status, response.text
    return response.json()


def refusal(api, *manifests):
    return " ".join(finding["message"] for finding in apply(api, *manifests, status=409)["findings"])


def states(applied):
    return [(item["kind"], item["state"], item["version"]) for item in applied["items"]]


def labels(api, name):
    return {
        label: item["version"]
        for item in api.get(f"/clusters/{name}/versions").json()["items"]
        for label in item["labels"]
    }


@pytest.fixture
def api(sqlite_server):
    return sqlite_server.admin


@pytest.fixture
def ana(sqlite_server, name):
    return sqlite_server.api(sqlite_server.token("editor", f"ana-{name}"))


def test_profiles_go_first_and_a_reader_can_see_what_would_happen(server, name):
    reader = server.api(server.token("reader"))
    files = [cluster(name, profile=name, labels=["prod"]), profile(name)]
    checked = apply(reader, *files, dry_run=True)
    apply(reader, *files, status=403)
    assert server.admin.get(f"/profiles/{name}").status_code == 404
    assert apply(server.admin, *files) == checked
    assert states(checked) == [("profiles", "created", 1), ("clusters", "created", 1)]
    assert not apply(reader, *files, dry_run=True)["differs"]

    files[1] = profile(name, "deflate")
    assert states(apply(server.admin, *files)) == [("profiles", "changed", 2), ("clusters", "changed", 2)]
    assert server.admin.get(f"/clusters/{name}?ref=prod").json()["profile"] == f"{name}@2"


def test_every_error_is_named_and_nothing_is_saved(api, name):
    bad_port = f"kind: Cluster\nname: {name}-b\nprofile: absent\njobs:\n  worker: a:70000\n"
    files = [cluster(name, profile=name), bad_port, "kind: [", cluster(name), profile(name, "zip"), ""]
    findings = apply(api, *files, status=422)["findings"]
    assert sorted(
        (finding["file"], finding.get("line")) for finding in findings if finding["file"] != "2.yaml"
    ) == [
        ("1.yaml", 3),
        ("1.yaml", 5),
        ("3.yaml", 1),
        ("4.yaml", 1),
        ("5.yaml", None),
    ]
    assert "2.yaml" in {finding["file"] for finding in findings}
    assert api.get(f"/clusters/{name}").status_code == 404


@pytest.mark.parametrize(
    ("theirs", "undoing", "mentions", "keeping"),
    [
        ("gpu1 spare gpu3 gpu4", "gpu[1-5]", "added spare:2222 (worker/1)", "spare gpu[3-5]"),
        ("gpu1 spare gpu3 gpu4", "gpu1 third gpu3 gpu4", "added spare:2222", "gpu1 spare gpu3 gpu4"),
        ("gpu1 gpu3 gpu4", "gpu[1-4]", "removed gpu2:2222 (worker/1)", "gpu0 gpu1 gpu3 gpu4"),
        ("gpu[1-5]", "gpu[1-4]", "added gpu5:2222", "gpu[2-6]"),
        ("gpu2 gpu1 gpu3 gpu4", "gpu[1-4]", "worker/0: gpu1:2222 -> gpu2:2222", "gpu2 gpu1 gpu3"),
    ],
)
def test_a_file_must_keep_what_someone_else_did_to_the_tasks(
    api, ana, name, theirs, undoing, mentions, keeping
):
    apply(api, cluster(name))
    ana.save(name, theirs, message="Hotfix", **{"from": "hostlist"})
    said = refusal(api, cluster(f"{name}-other"), cluster(name, undoing))
    assert all(text in said for text in (f"ana-{name}", "Hotfix", mentions)), said
    assert api.get(f"/clusters/{name}-other").status_code == 404
    assert apply(api, cluster(name, undoing), dry_run=True)["items"][0]["undoes"]
    apply(api, cluster(name, keeping))
    apply(api, cluster(name, undoing))  # The file has had their change, so now it may drop it.


def test_only_those_whose_changes_stand_and_would_be_lost_are_named(sqlite_server, api, ana, name):
    bo, cy = (sqlite_server.api(sqlite_server.token("editor", f"{who}-{name}")) for who in ("bo", "cy"))
    apply(api, cluster(name, "a"))
    cy.save(name, {"worker": ["a:2222", "passing:1"]})
    cy.post(f"/clusters/{name}/rollback?ref=1")
    ana.save(name, {"worker": ["a:2222"]}, strategy="multi_worker")
    bo.save(
        name, server_def({"default_session_config": {"intra_op_parallelism_threads": 4}}, worker=["a:2222"])
    )
    said = refusal(api, cluster(name, "a"))
    assert (f"ana-{name}" in said, f"bo-{name}" in said, f"cy-{name}" in said) == (True, True, False)
    assert f"ana-{name}" not in refusal(api, cluster(name, "a", strategy="multi_worker"))
    assert states(apply(api, cluster(name, "a"), force=True)) == [("clusters", "changed", 6)]
    apply(api, cluster(name, "b"))


def test_a_change_from_long_ago_is_still_named(api, ana, name):
    apply(api, cluster(name, "a"))
    ana.save(name, {"worker": ["b:2222"]})
    for port in range(3000, 3035):
        api.save(name, {"worker": ["b:2222"], "ps": [f"c:{port}"]})
    assert f"ana-{name}" in refusal(api, cluster(name, "a"))


def test_before_the_first_apply_everything_was_set_by_other_means(api, ana, name):
    api.save(name, "gpu[1-4]", **{"from": "hostlist"})
    ana.save(name, "gpu[1-3]", **{"from": "hostlist"})
    assert f"ana-{name}, in version 2, removed gpu4:2222" in refusal(api, cluster(name))
    assert "admin, in version 1, added gpu1:2222" in refusal(api, cluster(name, "gpu[2-3]"))
    assert states(apply(api, cluster(name, "gpu[1-3] fresh"))) == [("clusters", "changed", 3)]


def test_a_file_may_move_on_to_a_later_version_of_the_profile_that_someone_updated_to(api, ana, name):
    apply(api, profile(name), cluster(name, profile=name))
    apply(api, profile(name, "deflate"))
    ana.save(name, "gpu[1-4]", profile=name, **{"from": "hostlist"})
    assert f"ana-{name}" in refusal(api, cluster(name, profile=f"{name}@1"))
    apply(api, profile(name), cluster(name, profile=name))


def test_a_cluster_that_someone_took_back_to_an_earlier_profile_stays_there(api, ana, name):
    for algorithm in ("gzip", "deflate"):
        apply(api, profile(name, algorithm), cluster(name, profile=name))
    ana.post(f"/clusters/{name}/rollback?ref=1")
    assert f"profile: {name}@2 -> {name}@1" in refusal(api, cluster(name, profile=name))


def test_a_label_that_someone_moved_or_removed_stays_so(api, ana, name):
    for workers in ("a", "b"):
        apply(api, cluster(name, workers, labels=["prod"]))
    ana.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    for workers in ("b", "c"):
        assert f'ana-{name} moved the label "prod" to version 1' in refusal(
            api, cluster(name, workers, labels=["prod"])
        )
    ana.delete(f"/clusters/{name}/labels/prod")
    assert f"ana-{name} removed the label" in refusal(api, cluster(name, "b", labels=["prod"]))
    apply(api, cluster(name, "b", labels=["prod"]), force=True)
    apply(api, cluster(name, "c"))
    assert labels(api, name) == {"prod": 2}


def test_a_label_that_someone_moved_to_their_fix_goes_on_with_a_file_that_has_the_fix(api, ana, name):
    apply(api, cluster(name, "a", labels=["prod"]))
    ana.save(name, {"worker": ["spare:2222"]})
    ana.put(f"/clusters/{name}/labels/prod", json={"version": 2})
    assert "moved the label" in refusal(api, cluster(name, "a b", labels=["prod"]))
    apply(api, cluster(name, "spare b", labels=["prod"]))
    assert labels(api, name) == {"prod": 3}


def test_a_label_that_someone_put_back_goes_on_once_the_commit_is_reverted(api, ana, name):
    for workers in ("a", "a bad"):
        apply(api, cluster(name, workers, labels=["prod"]))
    ana.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    assert "moved the label" in refusal(api, cluster(name, "a bad c", labels=["prod"]))
    apply(api, cluster(name, "a c", labels=["prod"]))
    assert labels(api, name) == {"prod": 3}


@pytest.mark.parametrize("way_back", ["rollback", "label"])
def test_a_cluster_that_someone_took_off_a_bad_profile_follows_its_revert(api, ana, name, way_back):
    file = cluster(name, profile=name, labels=["prod"])
    for algorithm in ("gzip", "deflate"):
        apply(api, profile(name, algorithm), file)
    if way_back == "rollback":
        ana.post(f"/clusters/{name}/rollback?ref=1")
    else:
        ana.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    assert f"ana-{name}" in refusal(api, profile(name, "deflate"), file)
    apply(api, profile(name, "gzip"), file)
    assert api.get(f"/clusters/{name}?ref=prod").json()["profile"] == f"{name}@3"


def test_a_file_that_drops_an_option_which_someone_cleared_applies(api, ana, name):
    apply(api, cluster(name, "a", options={"default_session_config": {"intra_op_parallelism_threads": 4}}))
    ana.save(name, server_def({"default_session_config": {}}, worker=["a:2222"]))
    apply(api, cluster(name, "a"))


def test_many_records_are_saved_with_their_labels_and_hosts(server, name):
    def files(host):
        return [cluster(f"{name}-{number}", f"{name}-{host}", labels=["prod"]) for number in range(210)]

    for host in ("old", "new"):
        apply(server.admin, *files(host))
    assert not apply(server.admin, *files("new"), dry_run=True)["differs"]
    assert server.admin.get(f"/hosts/{name}-old").json()["items"] == []
    uses = server.admin.get(f"/hosts/{name}-new?limit=1000").json()["items"]
    assert [(use["version"], use["labels"]) for use in uses] == [(2, ["prod"])] * 210


def test_too_many_manifests_are_refused(api):
    half = "---\n".join(f"kind: Profile\nname: p{number}\n" for number in range(10_001))
    assert "20,000 manifests" in apply(api, half, half, status=422)["detail"]


def test_an_archived_name_comes_back_only_by_force_and_without_old_labels(api, ana, name):
    apply(api, cluster(name, labels=["prod", "old"]))
    ana.delete(f"/clusters/{name}")
    assert f"ana-{name} archived it" in refusal(api, cluster(name, labels=["prod"]))
    assert states(apply(api, cluster(name, labels=["prod"]), force=True)) == [("clusters", "created", 2)]
    assert labels(api, name) == {"prod": 2}
    apply(api, cluster(name, "a", labels=["prod"]))


def test_a_protected_label_is_requested_once(server, name):
    runner, ana = (server.api(server.token("editor", f"{who}-{name}")) for who in ("ci", "ana"))
    server.admin.post("/protections", json={"label": "prod", "scope": name})
    requests = f"/clusters/{name}/requests"

    def move(workers, **params):
        [only] = apply(runner, cluster(name, workers, labels=["prod"]), **params)["items"][0]["label_moves"]
        return only["state"], only["request"]

    assert move("a", dry_run=True) == ("requested", None)
    state, first = move("a")
    assert (state, move("a"), labels(ana, name)) == ("requested", ("requested", first), {})
    assert apply(runner, cluster(name, "a", labels=["prod"]), dry_run=True)["differs"]
    _, second = move("b")
    assert ana.post(f"{requests}/{first}/approve").is_success  # That is not a move by other means.
    _, third = move("b")
    assert ana.post(f"{requests}/{third}/reject").is_success
    assert move("b") == ("declined", third)
    _, fourth = move("b", force=True)
    assert [item["id"] for item in ana.get(requests).json()["items"]] == [fourth, third, second, first]

    ana.post(f"{requests}/{fourth}/approve")
    server.admin.put(f"/clusters/{name}/labels/prod", json={"version": 1, "override": "It is bad"})
    assert 'admin moved the label "prod" to version 1' in refusal(runner, cluster(name, "b", labels=["prod"]))


def test_a_scoped_runner_may_share_a_profile_that_it_cannot_change(sqlite_server, api, name):
    shared, runner = unique("shared"), sqlite_server.api(sqlite_server.token("editor", scope=name))
    apply(api, profile(shared))
    apply(runner, profile(shared), cluster(name, profile=shared))
    assert "0.yaml" in apply(runner, profile(shared, "deflate"), cluster(name, "a"), status=403)["detail"]
    apply(runner, cluster(f"{name}-other"), status=403, dry_run=True)
    assert api.get(f"/clusters/{name}").json()["version"] == 1


def test_runners_at_once_take_turns(server, name):
    names = [f"{name}-{number}" for number in range(5)]

    def run(workers):
        return apply(server.admin, *(cluster(each, workers, labels=["prod"]) for each in names))

    with ThreadPoolExecutor(4) as pool:
        assert sum(applied["differs"] for applied in pool.map(run, "aaaa")) == 1
        list(pool.map(run, "bcde"))
    newest = [server.admin.get(f"/clusters/{each}?ref=prod").json() for each in names]
    assert len({(version["version"], version["sha256"]) for version in newest}) == 1
    assert newest[0]["version"] == 5


def test_the_manifest_of_any_version_describes_that_version(api, name):
    def manifest(kind="clusters", **params):
        return api.get(f"/{kind}/{name}", params={"as": "manifest", **params}).text

    api.save(name, {"compression_algorithm": "gzip"}, kind="profiles")
    first = api.save(name, {"worker": ["a:1"], "ps": ["b:1"]}, strategy="parameter_server", profile=name)
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    assert (yaml.safe_load(manifest())["profile"], yaml.safe_load(manifest())["labels"]) == (name, ["prod"])
    assert not apply(api, manifest(), manifest("profiles"), dry_run=True)["differs"]
    api.save(name, {}, kind="profiles")
    assert not apply(api, manifest(), manifest("profiles"))["differs"]
    api.delete(f"/profiles/{name}")
    assert not apply(api, manifest())["differs"]

    apply(api, cluster(name))
    apply(api, manifest(ref=1))
    again = api.get(f"/clusters/{name}").json()
    assert all(again[field] == first[field] for field in ("sha256", "strategy", "profile"))


def test_a_save_takes_a_manifest_and_carries_its_label_along(api, ana, name):
    def put(text, base=None):
        headers = {"If-Match": base} if base else {}
        return api.put(f"/clusters/{name}?from=manifest", content=text, headers=headers)

    assert put(cluster("another")).json()["findings"][0]["code"] == "manifest_name"
    first = put(cluster(name, "a", strategy="multi_worker", labels=["prod"]))
    assert first.json()["strategy"] == "multi_worker"
    second = put(
        cluster(name, "b", labels=["prod"]), api.get(f"/clusters/{name}?as=manifest").headers["etag"]
    )
    assert (second.json()["strategy"], labels(api, name)) == ("server", {"prod": 2})

    ana.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    refused = put(cluster(name, "c", labels=["prod"]), second.headers["etag"])
    assert (refused.status_code, f"ana-{name}" in refused.json()["detail"]) == (409, True)
    assert put(cluster(name, "c", labels=["prod"]), "*").json()["label_moves"][0]["version"] == 3
