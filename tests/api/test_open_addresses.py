from tests.support.servers import unique


def test_open_addresses_are_shown_as_written_in_a_diff_and_in_blame(server):
    path = f"/clusters/{unique('open')}"
    assert server.admin.put(path, json={"chief": ["*"], "worker": ["*+"]}).status_code == 201
    changed = {"chief": ["*"], "worker": ["*:2222+"]}
    assert server.admin.put(path, json=changed, headers={"If-Match": "*"}).status_code == 200

    assert server.admin.get(f"{path}/diff").json()["summary"] == ["worker/0: *+ -> *:2222+"]
    blamed = {item["path"]: item for item in server.admin.get(f"{path}/blame").json()["items"]}
    assert (blamed["chief/0"]["value"], blamed["chief/0"]["version"]) == ("*", 1)
    assert (blamed["worker/0"]["value"], blamed["worker/0"]["version"]) == ("*:2222+", 2)
