"""Someone whose scope leaves a cluster out tries every page and download. The list comes from the routes."""

from collections import defaultdict

import pytest
from fastapi.routing import iter_route_contexts

from clusterbook.server.app import create_app
from clusterbook.server.paths import is_page
from tests.support.cases import server_def
from tests.support.servers import unique

# Enough for any page or form to get as far as the cluster.
PARAMETERS = {
    "ref": "1",
    "label": "prod",
    "launch": "run",
    "version": "1",
    "name": "taken-away",
    "decision": "approve",
}


def page_routes():
    for route in iter_route_contexts(create_app(None).routes):
        if is_page({"path": route.path}):
            yield from ((method, route.path) for method in sorted(route.methods - {"HEAD"}))


def ask(visitor, method, path, values, **parameters):
    address = path.format_map(
        defaultdict(lambda: "1", values | {"job": "worker", "index": "0", "launch": "run"})
    )
    parameters = PARAMETERS | parameters
    return visitor.request(method, address, params=parameters, data=parameters if method == "POST" else None)


@pytest.fixture(scope="module")
def secret(api):
    """A cluster with a label, a launch, a profile and a host that no other has."""
    name = unique("secret") + "-x"
    secret = {"name": name, "host": unique("hidden") + "-x", "profile": unique("shared")}
    api.save(secret["profile"], {}, "profiles")
    api.save(name, server_def(worker=[f"{secret['host']}:2222"]), profile=secret["profile"])
    api.save(secret["profile"], {"compression_level": 1}, "profiles")
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1}).raise_for_status()
    api.get(f"/clusters/{name}/ranks/0?launch=run").raise_for_status()
    return secret


@pytest.fixture(scope="module")
def outsider(visit, sqlite_server):
    return visit(sqlite_server.token("editor", scope="taken-*"))


@pytest.mark.parametrize(("method", "path"), [route for route in page_routes() if "/clusters/{" in route[1]])
def test_an_outsider_is_refused_as_if_the_cluster_were_not_there(outsider, secret, method, path):
    real, absent = (ask(outsider, method, path, {"name": name}) for name in (secret["name"], "not-there"))
    assert real.status_code == 403 and "outside the scope" in real.text
    assert real.text.replace(secret["name"], "not-there") == absent.text


def test_the_downloads_that_an_outsider_is_refused_do_hold_the_secret(admin, secret):
    answers = [ask(admin, method, path, secret) for method, path in page_routes() if method == "GET"]
    downloads = [answer for answer in answers if "content-disposition" in answer.headers]
    assert len(downloads) >= 2 and all(secret["host"] in download.text for download in downloads)


def test_no_other_page_names_the_cluster_to_an_outsider(admin, outsider, secret):
    values = secret | {"name": secret["profile"]}
    seen_by_admin = set()
    for method, path in page_routes():
        if method == "GET" and "/clusters/{" not in path:
            for search in ("", secret["host"], secret["name"][:-1]):
                asked = {"q": search, "old": secret["host"], "new": "spare"}
                assert secret["name"] not in ask(outsider, method, path, values, **asked).text, path
                if secret["name"] in ask(admin, method, path, values, **asked).text:
                    seen_by_admin.add(path)
    assert seen_by_admin >= {"/", "/audit", "/profiles/{name}"}


def test_an_outsider_updates_no_cluster_from_a_profiles_page(outsider, api, secret):
    for fields in ({}, {"cluster": secret["name"], "clusters": f"{secret['name']}=1"}):
        answer = outsider.post(f"/profiles/{secret['profile']}", data=fields)
        assert secret["host"] not in answer.text
    assert api.get(f"/clusters/{secret['name']}").json()["version"] == 1
