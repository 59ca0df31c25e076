from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cases import hosts
from tests.support.roll_call import Launch, gather


def found(api, host, **params):
    response = api.get(f"/hosts/{host}", params=params)
    assert response.status_code == 200, response.text
    return [(use["cluster"], use["version"], use["task"]) for use in response.json()["items"]]


def replace(api, old, new, clusters=None, seen=None, **params):
    which = {"clusters": clusters} if clusters else {"all": True}
    return api.post(f"/hosts/{old}/replace", params=params, json={"new": new, "seen": seen, **which})


def test_a_host_is_found_by_its_whole_name_in_any_case(server, name):
    host = f"{name}_gpu"
    workers = [f"{host.upper()}.:1", f"{host}0:1", f"{name}xgpu:1", f"x{host}:1", f"{host}.example.com:1"]
    server.admin.save(name, {"worker": workers, "ps": [f"other:1,{host}:2"]})
    answer = server.admin.get(f"/hosts/{host.title()}").json()
    assert [(use["task"], use["address"]) for use in answer["items"]] == [
        ("ps/0", f"{host}:2"),
        ("worker/0", workers[0]),
    ]
    assert answer["similar"] == [f"{host}.example.com"]
    assert server.admin.get(f"/hosts/{host}-unused").json() == {"items": [], "next": None}


def test_addresses_are_found_in_any_spelling_and_open_ones_are_not(sqlite_server, name):
    api = sqlite_server.admin
    api.save(name, {"worker": ["[2001:DB8:F:0::16]:1", "127.0.16.1:1", "127.0.16.2:2", "*:1"]})
    assert found(api, "2001:db8:f::16") == found(api, "[2001:db8:f::16]") == [(name, 1, "worker/0")]
    assert found(api, "127.0.16.2") == [(name, 1, "worker/2")]
    for not_a_host in ("*", "gpu1:2222", "a b", "%00", "%25"):
        assert "is not a host" in api.get(f"/hosts/{not_a_host}").json()["detail"]


def test_only_newest_and_labelled_versions_of_unarchived_clusters_count(server, name):
    api, path = server.admin, f"/clusters/{name}"
    for port in (1, 2, 3):
        api.save(name, {"worker": [f"{name}:{port}"]})

    def versions():
        return [
            (use["version"], use["newest"], use["labels"])
            for use in api.get(f"/hosts/{name}").json()["items"]
        ]

    assert versions() == [(3, True, [])]
    api.put(f"{path}/labels/prod", json={"version": 1})
    api.put(f"{path}/labels/canary", json={"version": 3})
    api.save(name, {"worker": ["elsewhere:1"]})
    assert versions() == [(1, False, ["prod"]), (3, False, ["canary"])]
    api.put(f"{path}/labels/prod", json={"version": 2})
    api.delete(f"{path}/labels/canary")
    assert versions() == [(2, False, ["prod"])]
    api.delete(path)
    assert versions() == []
    api.post(f"{path}/restore")
    assert versions() == [(2, False, ["prod"])]
    api.delete(path)
    api.post(f"{path}/rollback?ref=1")
    assert versions() == [(5, True, [])]


@pytest.mark.parametrize("limit", [1, 2, 5, 50])
def test_pages_hold_each_use_once(server, name, limit):
    expected = []
    for cluster, tasks in ((f"{name}-a", 12), (f"{name}-b", 1), (f"{name}-c", 3)):
        server.admin.save(cluster, {"worker": [f"{name}:{port + 2000}" for port in range(tasks)]})
        expected += [(cluster, f"worker/{index}") for index in range(tasks)]
    uses, cursor = [], ""
    while cursor is not None:
        page = server.admin.get(f"/hosts/{name}", params={"limit": limit, "cursor": cursor}).json()
        uses += [(use["cluster"], use["task"]) for use in page["items"]]
        cursor = page["next"]
    assert uses == expected


def test_a_scope_bounds_finding_and_replacing(server, name):
    own, other = f"{name}-own", f"{name}-other"
    server.admin.save(own, {"worker": [f"{name}:1"]})
    server.admin.save(other, {"worker": [f"{name}:1", f"{name}.secret:1"]})
    server.admin.put(f"/clusters/{other}/labels/prod", json={"version": 1})
    scoped = server.api(server.token("editor", scope=own))
    assert found(scoped, name) == [(own, 1, "worker/0")]
    assert "secret" not in scoped.get(f"/hosts/{name}").text
    assert replace(scoped, name, "spare", [own, other]).status_code == 403
    assert other not in replace(scoped, name, "spare").text
    assert found(server.admin, name) == [(other, 1, "worker/0")]


def test_replacing_keeps_all_but_the_host_and_names_the_labels_left_on_it(server, name):
    api = server.admin
    api.save(name, {"compression_algorithm": "gzip"}, kind="profiles")
    jobs = {"worker": ["a:1", f"{name.upper()}:7", f"{name}0:7"], "ps": [f"{name}:8"]}
    api.save(name, jobs, strategy="parameter_server", profile=name)
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    api.save(name, {"compression_algorithm": "deflate"}, kind="profiles")

    reader = server.api(server.token("reader"))
    preview = replace(reader, name, "spare", dry_run=True).json()
    assert replace(reader, name, "spare").status_code == 403
    assert api.get(f"/clusters/{name}").json()["version"] == 1
    assert replace(api, name, "spare").json() == preview
    assert preview["labels"] == [{"cluster": name, "label": "prod", "version": 1}]
    assert api.get(f"/clusters/{name}/diff").json()["changes"] == [
        {"path": "worker/1", "before": f"{name.upper()}:7", "after": "spare:7"},
        {"path": "ps/0", "before": f"{name}:8", "after": "spare:8"},
    ]
    assert replace(api, name, "spare", [name]).json()["items"] == []


def test_one_bad_cluster_stops_the_whole_replacement(server, name):
    server.admin.save(f"{name}-a", {"worker": [f"{name}:1"]})
    server.admin.save(f"{name}-b", {"worker": [f"{name}:1", "spare:1"]})
    refused = replace(server.admin, name, "spare")
    assert (refused.status_code, f"{name}-b" in refused.json()["detail"]) == (422, True)
    assert replace(server.admin, name, "spare", [f"{name}-a", "misspelt"]).status_code == 404
    for bad in ("spare:2222", "a,b", "*", "", name.upper()):
        assert replace(server.admin, name, bad, [f"{name}-a"]).status_code == 422
    assert len(found(server.admin, name)) == 2


def test_a_replacement_can_be_held_to_its_preview(server, name):
    api, colleague = server.admin, server.api(server.token("editor", f"{name}-colleague"))

    def preview():
        return {
            item["cluster"]: item["base"]
            for item in replace(api, name, "spare", dry_run=True).json()["items"]
        }

    api.save(f"{name}-a", {"worker": [f"{name}:1"]})
    for changed in (f"{name}-a", f"{name}-b"):
        seen = preview()
        colleague.save(changed, {"worker": [f"{name}:2"]})
        refused = replace(api, name, "spare", seen=seen)
        assert (refused.status_code, f"{name}-colleague" in refused.json()["detail"]) == (412, True)
    assert len(replace(api, name, "spare", seen=preview()).json()["items"]) == 2


def test_replacements_at_once_all_hold(server, name):
    server.admin.save(name, {"worker": hosts(6, f"{name}-")})
    old = [address.partition(":")[0] for address in hosts(6, f"{name}-")]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda host: replace(server.admin, host, f"new-{host}"), old))
    assert sorted(answer.json()["items"][0]["version"] for answer in answers) == [2, 3, 4, 5, 6, 7]
    assert server.admin.get(f"/clusters/{name}").text.count('"new-') == 6


def test_a_host_that_only_a_running_launch_uses_is_found(server, name):
    server.admin.save(name, {"worker": ["*", f"{name}-fixed:2222"]})
    launch = Launch(server.admin, name)
    gather(launch.task("worker/0", f"{name.upper()}:2300"), launch.task("worker/1", f"{name}-fixed:2222"))
    for host, is_stored in ((name, False), (f"{name}-fixed", True)):
        [use] = server.admin.get(f"/hosts/{host}").json()["items"]
        assert (use["launches"], use["newest"]) == (["run"], is_stored)
    assert found(server.api(server.token("reader", scope="other")), name) == []
    assert replace(server.admin, f"{name}-fixed", "spare").json()["launches"] == [
        {"cluster": name, "launch": "run"}
    ]
