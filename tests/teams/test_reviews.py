from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.servers import Terminal, unique


@pytest.fixture
def team(server, name):
    """A cluster at version 3 whose protected `prod` names version 1, and three editors."""
    for count in (1, 2, 3):
        server.admin.save(name, {"worker": [f"gpu{i}:2222" for i in range(count)]})
    server.admin.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    assert server.admin.post("/protections", json={"label": "prod", "scope": name}).status_code == 201
    tokens = {role: server.token("editor", f"{name}-{role}") for role in ("asker", "second", "third")}
    clients = {role: server.api(token) for role, token in tokens.items()}
    home = f"/clusters/{name}"

    def ask(version=2, client=clients["asker"]):
        answer = client.post(f"{home}/requests", json={"label": "prod", "version": version, "message": "Why"})
        assert answer.status_code == 201, answer.text
        return f"{home}/requests/{answer.json()['id']}"

    def prod():
        return server.admin.get(f"{home}?ref=prod").json().get("version")

    return SimpleNamespace(
        **clients, tokens=tokens, home=home, label=f"{home}/labels/prod", ask=ask, prod=prod
    )


def test_a_protected_label_moves_only_when_a_second_editor_approves(server, team, name):
    for client in (team.asker, server.admin):
        refused = client.put(team.label, json={"version": 2})
        assert (refused.status_code, f"{team.home}/requests" in refused.text) == (403, True)
    request = team.ask()
    assert (team.ask(), team.prod()) == (request, 1)

    outsider = server.api(server.token("editor", scope="other-*"))
    for client in (team.asker, outsider, server.api(server.token("reader"))):
        assert client.post(f"{request}/approve").status_code == 403
    assert name not in outsider.get("/requests").text
    assert team.second.post(f"{request}/approve", json={"message": "Fine"}).json()["state"] == "approved"
    assert team.prod() == 2
    steps = server.admin.get(f"/audit?record={name}&limit=3").json()["items"]
    assert [(step["action"], step["actor"]) for step in steps] == [
        ("label", f"{name}-second"),
        ("request_approve", f"{name}-second"),
        ("request_open", f"{name}-asker"),
    ]


def test_a_protection_covers_only_its_label_and_scope_and_can_be_removed(server, team, name):
    other = unique()
    server.admin.save(other, {"worker": ["a:1"]})
    assert team.asker.put(f"/clusters/{other}/labels/prod", json={"version": 1}).is_success
    assert team.asker.put(f"{team.home}/labels/canary", json={"version": 3}).is_success
    assert team.asker.delete(f"/protections/prod:{name}").status_code == 403
    assert server.admin.delete(f"/protections/prod:{name}").status_code == 204
    assert team.asker.put(team.label, json={"version": 2}).is_success


def test_an_admin_cannot_approve_their_own_request_with_a_fresh_token(server, team):
    request = team.ask(client=server.admin)
    for client in (server.admin, server.api(server.token("editor"))):
        assert client.post(f"{request}/approve").status_code == 403
    assert team.prod() == 1


def test_of_several_decisions_at_once_exactly_one_counts(team):
    first, second = team.ask(2), team.ask(3)
    calls = [
        (team.second, f"{first}/approve"),
        (team.third, f"{second}/approve"),
        (team.third, f"{first}/approve"),
    ]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda call: call[0].post(call[1]), calls))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409]
    assert [answer.json()["version"] for answer in answers if answer.is_success] == [team.prod()]


@pytest.mark.parametrize("meanwhile", ["moved there and back", "removed", "archived and restored"])
def test_a_request_is_outdated_by_whatever_touches_its_label(server, team, meanwhile):
    request = team.ask()
    if meanwhile == "moved there and back":
        for version in (3, 1):
            server.admin.put(team.label, json={"version": version, "override": "At night"})
    elif meanwhile == "removed":
        server.admin.delete(team.label)
    else:
        server.admin.delete(team.home)
        server.admin.post(f"{team.home}/restore")
    refused = team.second.post(f"{request}/approve")
    assert (refused.status_code, "outdated. admin" in refused.text) == (409, True)
    assert team.prod() != 2


@pytest.mark.parametrize(
    ("decision", "by", "not_by"), [("reject", "second", "asker"), ("withdraw", "asker", "second")]
)
def test_a_closed_request_moves_nothing(team, decision, by, not_by):
    request = team.ask()
    assert getattr(team, not_by).post(f"{request}/{decision}").status_code == 403
    assert getattr(team, by).post(f"{request}/{decision}").is_success
    assert (team.third.post(f"{request}/approve").status_code, team.prod()) == (409, 1)
    assert team.ask() != request


def test_removing_archiving_and_overriding_take_an_admin(server, team, name):
    override = {"version": 3, "override": "Nobody is awake"}
    for refused in (
        team.asker.delete(team.label),
        team.asker.delete(team.home),
        team.asker.put(team.label, json=override),
    ):
        assert refused.status_code == 403
    assert server.admin.put(team.label, json=override | {"override": " "}).status_code == 422
    assert team.prod() == 1
    assert server.admin.put(team.label, json=override).is_success
    [entry] = team.asker.get(f"/audit?record={name}&limit=1").json()["items"]
    assert (entry["detail"]["override"], team.prod()) == ("Nobody is awake", 3)
    assert team.asker.get("/audit?kind=protections").json()["items"] == []


def test_no_other_way_of_saving_lets_one_editor_change_what_the_label_boots(server, team, name):
    manifest = f"kind: Cluster\nname: {name}\njobs: {{worker: [other:2222]}}\nlabels: [prod]\n"
    team.asker.save(name, manifest)
    assert team.asker.post(f"{team.home}/rollback?ref=2").is_success
    assert team.prod() == 1

    server.admin.delete(team.home)
    for refused in (
        team.asker.put(team.home, content=manifest),
        team.asker.put(team.home, json={"worker": ["other:2222"]}),
        team.asker.post(f"{team.home}/rollback?ref=2"),
    ):
        assert (refused.status_code, "Restore it first" in refused.text) == (403, True)
    assert team.asker.post(f"{team.home}/restore").is_success
    assert team.prod() == 1


def test_a_change_goes_through_review_on_the_command_line(server, team, name, tmp_path):
    asker, second = (Terminal(tmp_path / role, server, team.tokens[role]) for role in ("asker", "second"))
    said = asker.run("label", name, "prod", "latest", "-m", "Three workers").stdout
    assert ("stays where it is" in said, "is now" in said, team.prod()) == (True, False, 1)
    [request] = second.json("request", "list", name)
    assert "+ worker/2: gpu2:2222" in second.run("request", "show", name, request["id"]).stdout
    approval = said.splitlines()[-1].split()[1:]
    assert "your own" in asker.run(*approval, status=1).stderr
    assert "prod is now version 3" in second.run(*approval).stdout
    assert team.prod() == 3
