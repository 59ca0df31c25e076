import re
import time

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from clusterbook.server.app import create_app
from tests.support.servers import ADMIN_TOKEN, Server

ONE = {"worker": ["a:1"]}
OPEN = {
    "/healthz",
    "/readyz",
    "/openapi.json",
    "/docs",
    "/login",
    "/login/link",
    "/login/oidc",
    "/login/oidc/callback",
    "/logout",
    "/static",
}


def routes(name="secret"):
    """Every method and path that the application has, with its parameters filled in."""
    for route in iter_route_contexts(create_app(None).routes):
        if route.path not in OPEN and not route.path.startswith("/static/"):
            path = (
                route.path.replace("{name}", name)
                .replace("{message}", "RPCOptions")
                .replace("{label}", "prod")
            )
            yield from ((method, re.sub(r"\{.*?\}", "1", path)) for method in route.methods - {"HEAD"})


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", f"Basic {ADMIN_TOKEN}"])
def test_no_route_is_unguarded(sqlite_server, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    with httpx.Client(base_url=sqlite_server.url, headers=headers) as stranger:
        answers = {route: stranger.request(*route) for route in routes()}
    assert len(answers) > 30
    for route, answer in answers.items():
        assert answer.status_code == 401 or answer.headers.get("location", "").startswith("/login"), route


def test_a_reader_changes_nothing_and_an_editor_no_tokens_or_people(sqlite_server):
    reader, editor = (sqlite_server.api(sqlite_server.token(role)) for role in ("reader", "editor"))
    for method, path in routes():
        is_for_readers = method == "GET" or re.search("/convert|/launches/1/(ranks|tasks)/", path)
        if not is_for_readers:
            assert reader.request(method, sqlite_server.url + path).status_code == 403, (method, path)
        if re.search("/(tokens|people)", path):
            assert editor.request(method, sqlite_server.url + path).status_code == 403, (method, path)


def test_a_scope_hides_other_clusters_everywhere(server, name):
    own, secret = f"{name}_team-a", f"{name}xteam-secret"
    server.admin.save(name, {}, kind="profiles")
    for cluster in (own, secret):
        server.admin.save(cluster, ONE, profile=name)
    server.token("reader", scope=secret)
    scoped = server.api(server.token("editor", scope=f"{name}_team-*"))

    for path in ("/clusters", "/audit?limit=1000", f"/profiles/{name}/clusters"):
        text = scoped.get(path).text
        assert own in text
        assert secret not in text
    assert scoped.get(f"/audit?record={secret}").json()["items"] == []
    for (method, path), (_, absent) in zip(routes(secret), routes("absent"), strict=True):
        if path.startswith(f"/api/v1/clusters/{secret}"):
            query = "?ref=1" if path.endswith("rollback") else ""
            answers = [scoped.request(method, server.url + tried + query) for tried in (path, absent)]
            assert (answers[0].status_code, answers[0].text) == (403, answers[1].text), (method, path)
    assert scoped.get(f"/profiles/{name}").is_success
    assert scoped.put(f"/profiles/{name}", json={}).status_code == 403


def test_revoking_and_expiry_act_on_the_next_request(server, name):
    server.admin.save(name, ONE)
    path = f"/clusters/{name}/tasks/worker/0"
    revoked = server.api(server.token("reader", name))
    assert revoked.get(path).is_success
    server.admin.delete(f"/tokens/{name}")
    assert revoked.get(path).status_code == 401

    expiring = server.api(server.token("reader", expires_in=0.5))
    expiring.get(path)
    time.sleep(0.6)
    assert "expired" in expiring.get(path).json()["detail"]


@pytest.mark.parametrize(
    "body",
    [{"role": "admin", "scope": "a*"}, {"role": "owner"}, {"role": "reader", "scope": ""},
     {"role": "reader", "expires_in": -1}, {"role": "reader", "scopes": "a*"}],
)  # fmt: skip
def test_a_token_that_would_not_be_what_was_meant_is_refused(sqlite_server, name, body):
    assert sqlite_server.admin.post("/tokens", json={"name": name, **body}).status_code == 422


def test_the_last_lasting_admin_cannot_be_revoked(tmp_path, database_url):
    with Server(tmp_path, database_url) as server:
        server.token("admin", expires_in=60)
        assert server.admin.delete("/tokens/admin").status_code == 409
        server.token("admin")
        assert server.admin.delete("/tokens/admin").status_code == 204
    with server:  # CLUSTERBOOK_ADMIN_TOKEN is still set, and must not bring it back.
        assert server.admin.get("/clusters").status_code == 401
