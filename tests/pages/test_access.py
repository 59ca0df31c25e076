import re

import httpx
import pytest

from tests.pages.visitor import form_of
from tests.support.cases import server_def
from tests.support.servers import Postgres, Server

CLUSTER = server_def(worker=["a:1"])


@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
)
def test_another_site_cannot_write(admin, api, name, headers):
    api.save(name, CLUSTER)
    refused = admin.post(f"/clusters/{name}/archive", headers=headers, data={"resume": "on"})
    assert refused.status_code == 403 and "<form" not in refused.text
    assert api.get(f"/clusters/{name}").status_code == 200


def test_a_reader_sees_no_control_that_it_may_not_use(sqlite_server, visit, api, name):
    for version in (1, 2):
        api.save(name, {"compression_level": version}, "profiles")
        api.save(name, server_def(worker=[f"a:{version}"]), profile=f"{name}@1")
    api.put(f"/clusters/{name}/labels/prod", json={"version": 1})
    api.get(f"/clusters/{name}/ranks/0?launch=run")
    reader = visit(sqlite_server.token("reader"))
    pages = [f"/clusters/{name}{page}" for page in ("", "?ref=1", "/history", "/launches", "/launches/run")]
    for page in ("/", "/profiles", f"/profiles/{name}", *pages):
        html = reader.get(page).raise_for_status().text
        assert not re.search(r'href="[^"]*/(edit|rollback|copy|replace|new|tokens)', html)
        assert set(re.findall(r"<button[^>]*>([^<]*)", html)) <= {
            "Sign out",
            "Search",
            "View",
            "Show",
            "Copy",
            "Compare",
        }
    for page in (f"/clusters/{name}/edit", f"/clusters/{name}/rollback?ref=1", "/new/clusters", "/tokens"):
        assert reader.get(page).status_code == 403


def test_the_first_link_works_once_and_everything_stays_under_the_root_path(tmp_path):
    with Server(tmp_path, arguments=["--root-path", "/book"], CLUSTERBOOK_ADMIN_TOKEN=None) as server:
        link = server.url + re.search(r"/login/link\?code=\S+", server.log.read_text())[0]
        first = httpx.get(link)
        assert (first.headers["location"], httpx.get(link).status_code) == ("/book/", 401)
        cookie = first.headers["set-cookie"]
        assert "Path=/book;" in cookie
        for page in ("/", "/new/clusters", "/audit", "/tokens", "/convert", "/docs", "/login", "/nothing"):
            answer = httpx.get(server.url + page, headers={"Cookie": cookie.partition(";")[0]})
            assert "default-src 'none'" in answer.headers["content-security-policy"]
            addresses = re.findall(r'(?:href|src|action)="([^"#?][^"]*)', answer.text)
            assert addresses and all(address.startswith("/book/") for address in addresses)


def test_a_database_outage_gives_the_form_back(tmp_path, visit):
    with Postgres() as postgres, Server(tmp_path, postgres.new_database()) as server:
        visitor = visit(server=server)
        previewed = visitor.submit(
            visitor.get("/new/clusters"), name="kept", paste="a:2222", action="preview"
        )
        postgres.stop()
        held = visitor.submit(previewed, action="save", message="through an outage")
        assert (held.status_code, form_of(held)[1]["job-0-addresses"]) == (503, "a:2222")
        postgres.start()
        visitor.submit(held)
        assert server.admin.get("/clusters/kept").json()["message"] == "through an outage"
