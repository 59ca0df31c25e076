import pytest


@pytest.fixture
def label(server, name):
    for host in "abc":
        server.admin.save(name, {"worker": [f"{host}:1"]})
    return f"/clusters/{name}/labels/prod"


def test_a_move_can_name_the_version_that_it_expects(server, name, label):
    colleague = server.api(server.token("editor", f"{name}-colleague"))
    assert colleague.put(label, json={"version": 2, "expected": None}).is_success
    for expected in (None, 1):
        stale = server.admin.put(label, json={"version": 3, "expected": expected})
        assert (stale.status_code, f"moved to version 2 by {name}-colleague" in stale.text) == (412, True)
    assert server.admin.delete(f"{label}?expected=1").status_code == 412
    for _ in range(2):
        assert server.admin.put(label, json={"version": 3, "expected": 2}).is_success
    assert server.admin.delete(f"{label}?expected=3").status_code == 204
    assert len(server.admin.get(f"/audit?record={name}&action=label").json()["items"]) == 2


def test_a_move_and_a_removal_honour_if_match(server, name, label):
    old, newest = (
        {"If-Match": server.admin.get(f"/clusters/{name}?ref={ref}").headers["etag"]} for ref in (2, 3)
    )
    assert server.admin.put(label, json={"version": 1}, headers=old).status_code == 412
    assert server.admin.put(label, json={"version": 1}, headers=newest).is_success
    assert server.admin.delete(label, headers=old).status_code == 412
    assert server.admin.delete(label, headers=newest).is_success
