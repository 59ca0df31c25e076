import pytest

ONE, TWO, MOVED = {"worker": ["a:1"]}, {"worker": ["a:1", "b:1"]}, {"worker": ["c:1", "b:1"]}


def test_diff_and_blame_between_any_refs(server, name):
    path = f"/clusters/{name}"
    server.admin.save(name, ONE)
    server.api(server.token("editor", name)).save(name, TWO)
    server.admin.save(name, MOVED)
    server.admin.put(f"{path}/labels/prod", json={"version": 1})

    assert server.admin.get(f"{path}/diff").json()["summary"] == ["worker/0: a:1 -> c:1"]
    assert server.admin.get(f"{path}/diff?base=2&ref=prod").json()["changes"] == [
        {"path": "worker/1", "before": "b:1", "after": None}
    ]

    def blame(ref):
        items = server.admin.get(f"{path}/blame?ref={ref}").json()["items"]
        return {item["path"]: (item["version"], item["author"]) for item in items}

    assert blame("latest") == {
        "worker/0": (3, "admin"),
        "worker/1": (2, name),
        "protocol": (1, "admin"),
        "strategy": (1, "admin"),
    }
    assert blame(2)["worker/0"] == (1, "admin")


def test_a_rollback_is_a_new_version_with_the_old_bytes_and_strategy(server, name):
    path = f"/clusters/{name}"
    first = server.admin.put(path, json=ONE)
    server.admin.save(name, TWO, strategy="multi_worker")
    assert (
        server.admin.post(f"{path}/rollback?ref=1", headers={"If-Match": first.headers["etag"]}).status_code
        == 412
    )
    for _ in range(2):
        back = server.admin.post(f"{path}/rollback?ref=1").json()
        assert (back["version"], back["sha256"], back["strategy"]) == (3, first.json()["sha256"], "server")
    page = server.admin.get(f"{path}/versions?limit=2").json()
    rest = server.admin.get(f"{path}/versions?cursor={page['next']}").json()
    assert ([item["version"] for item in page["items"] + rest["items"]], rest["next"]) == ([3, 2, 1], None)


def test_a_label_cannot_look_like_another_ref(server, name):
    server.admin.save(name, ONE)
    for label, version, status in (("7", 1, 422), ("latest", 1, 422), ("prod", 2, 404), ("prod", True, 422)):
        assert (
            server.admin.put(f"/clusters/{name}/labels/{label}", json={"version": version}).status_code
            == status
        )


def test_an_archived_record_keeps_its_history_and_its_numbering(server, name):
    api, path = server.admin, f"/clusters/{name}"
    api.save(name, ONE)
    assert api.delete(path).status_code == 204
    assert "archived" in api.get(path).json()["detail"]
    for archived in (False, True):
        listed = api.get("/clusters", params={"q": name, "archived": archived}).json()["items"]
        assert (name in [item["name"] for item in listed]) == archived
    assert api.get(f"{path}?ref=1").json()["version"] == len(api.get(f"{path}/versions").json()["items"]) == 1
    again = api.put(path, json=ONE)
    assert (again.status_code, again.json()["version"]) == (201, 2)


def test_every_change_has_one_audit_entry(server, name):
    api, path = server.api(server.token("editor", f"{name}-editor")), f"/clusters/{name}"
    for value in (ONE, ONE, TWO):
        api.save(name, value)
    api.post(f"{path}/rollback?ref=1")
    api.put(f"{path}/labels/prod", json={"version": 2})
    api.delete(f"{path}/labels/prod")
    api.delete(path)
    api.post(f"{path}/restore")

    def audit(**params):
        return api.get("/audit", params=params).json()["items"]

    entries = audit(record=name)
    actions = [entry["action"] for entry in reversed(entries)]
    assert actions == ["save", "save", "rollback", "label", "unlabel", "archive", "restore"]
    assert {(entry["actor"], entry["address"]) for entry in entries} == {(f"{name}-editor", "127.0.0.1")}
    assert entries[0]["previous_hash"] == entries[1]["hash"]
    assert audit(actor=f"{name}-editor") == entries
    assert audit(record=name, since=entries[2]["time"]) == entries[:3]
    assert audit(record=name, limit=2, cursor=entries[0]["sequence"]) == entries[1:3]
    assert audit(since="2999-01-01") == []
    assert api.get("/audit?since=yesterday").status_code == 422


def test_a_diff_names_everyone_who_saved_between(server, name):
    ana, bo = (server.api(server.token("editor", f"{who}-{name}")) for who in ("ana", "bo"))
    for api, value in ((server.admin, ONE), (bo, TWO), (ana, MOVED), (bo, ONE)):
        api.save(name, value)
    for query in ("base=1&ref=4", "base=v4&ref=v1"):
        assert ana.get(f"/clusters/{name}/diff?{query}").json()["authors"] == [f"bo-{name}", f"ana-{name}"]


def test_v_and_a_number_is_that_version_unless_it_is_a_label(sqlite_server, name):
    api, path = sqlite_server.admin, f"/clusters/{name}"
    api.save(name, ONE)
    api.save(name, TWO)
    assert api.get(f"{path}?ref=v1").json()["version"] == 1
    assert "1 to 2" in api.get(f"{path}?ref=v{'9' * 30}").json()["detail"]
    api.put(f"{path}/labels/v1", json={"version": 2})
    assert api.get(f"{path}?ref=v1").json()["version"] == 2


def test_a_rollback_records_its_target_and_names_the_labels_that_it_leaves(server, name):
    api, path = server.admin, f"/clusters/{name}"
    for value, label in ((ONE, "older"), (TWO, "good"), (MOVED, "prod")):
        api.put(f"{path}/labels/{label}", json={"version": api.save(name, value)["version"]})
    assert api.post(f"{path}/rollback?ref=good&message=Bad host").json()["labels_behind"] == {"prod": 3}
    newest = api.get(f"{path}/versions").json()["items"][0]
    assert (newest["message"], newest["rollback_of"]) == ("Bad host", 2)
    assert newest["summary"][0] == "Rolled back to version 2"
    assert api.get(f"/audit?record={name}").json()["items"][0]["detail"]["rollback_of"] == 2


@pytest.mark.parametrize("way_back", ["save", "rollback", "restore"])
def test_every_return_from_the_archive_is_logged_and_only_restore_keeps_labels(server, name, way_back):
    api, path = server.admin, f"/clusters/{name}"
    api.save(name, ONE)
    api.put(f"{path}/labels/prod", json={"version": 1})
    api.delete(path)
    if way_back == "save":
        api.save(name, TWO)
    else:
        api.post(f"{path}/{way_back}", params={"ref": 1} if way_back == "rollback" else {})
    assert api.get(f"{path}?ref=prod").status_code == (200 if way_back == "restore" else 404)
    assert len(api.get(f"/audit?record={name}&action=restore").json()["items"]) == 1


def test_archiving_and_restoring_honour_if_match(sqlite_server, name):
    api, path = sqlite_server.admin, f"/clusters/{name}"
    old = {"If-Match": api.put(path, json=ONE).headers["etag"]}
    new = {"If-Match": api.put(path, json=TWO, headers=old).headers["etag"]}
    for method, route in (("DELETE", path), ("POST", f"{path}/restore")):
        assert [api.request(method, route, headers=sent).status_code for sent in (old, new)] == [412, 204]


def test_a_copy_has_the_bytes_strategy_and_profile_and_takes_no_used_name(server, name):
    api, path = server.admin, f"/clusters/{name}"
    api.save(name, {"compression_algorithm": "gzip"}, kind="profiles")
    first = api.save(name, ONE, strategy="multi_worker", profile=name)
    api.save(name, TWO)
    api.save(name, {}, kind="profiles")
    copied = api.post(f"{path}/copy?to={name}-copy&ref=1")
    assert (copied.status_code, copied.json()["version"]) == (201, 1)
    assert all(copied.json()[field] == first[field] for field in ("sha256", "strategy", "profile"))
    assert api.post(f"{path}/copy?to={name}-copy").status_code == 409
    api.delete(f"{path}-copy")
    assert "in the archive" in api.post(f"{path}/copy?to={name}-copy").json()["detail"]
    for scope in (name, f"{name}-mine"):
        scoped = server.api(server.token("editor", scope=scope))
        assert scoped.post(f"{path}/copy?to={name}-mine").status_code == 403
