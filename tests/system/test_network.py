import ssl
import sys

import httpx
import pytest

from tests.support.servers import ADMIN_TOKEN, Server, Terminal, certificate, eventually

FORWARDED = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}


def test_tls(tmp_path, engine):
    cert, key = certificate(tmp_path)
    with Server(tmp_path, arguments=["--tls-cert", cert, "--tls-key", key], engine=engine) as server:
        url = server.url.replace("http", "https")
        older_client = ssl.create_default_context(cafile=cert)
        older_client.maximum_version = ssl.TLSVersion.TLSv1_2
        assert httpx.get(f"{url}/readyz", verify=older_client).is_success
        user = Terminal(tmp_path / "home", server, CLUSTERBOOK_URL=url)
        user.run("push", "c", "-", stdin="only-host", SSL_CERT_FILE=cert)
        assert "only-host" in user.run("fetch", "c", "--index", 0, "--as", "json", SSL_CERT_FILE=cert).stdout
        assert "CERTIFICATE_VERIFY_FAILED" in user.run("list", status=1).stderr


def test_a_client_cannot_choose_the_address_that_is_logged(server, name):
    server.admin.put(f"/profiles/{name}", json={}, headers=FORWARDED)
    assert server.admin.get(f"/audit?record={name}").json()["items"][0]["address"] == "127.0.0.1"


def test_behind_a_trusted_proxy_under_a_prefix(tmp_path, engine):
    arguments = ["--root-path", "/tools/book/", "--trusted-proxies", "127.0.0.0/8", "--host", "localhost"]
    with Server(tmp_path, arguments=arguments, engine=engine) as server:
        server.admin.put("/clusters/c", json={"worker": ["a:1"]}, headers=FORWARDED)
        server.admin.put("/profiles/c", json={}, headers=FORWARDED)
        assert [item["address"] for item in server.admin.get("/audit?record=c").json()["items"]] == [
            "203.0.113.7"
        ] * 2
        server.api(ADMIN_TOKEN).get("/clusters/c/ranks/0?launch=run", headers=FORWARDED)
        [fetch] = eventually(lambda: server.admin.get("/clusters/c/launches/run").json()["fetches"])
        assert fetch["address"] == "203.0.113.7"
        assert httpx.get(f"{server.url}/api/v1/clusters").status_code == 401
        assert httpx.get(f"{server.url}/openapi.json").json()["servers"] == [{"url": "/tools/book"}]
        assert httpx.get(server.url).headers["location"] == "/tools/book/login"


def test_an_endless_header_is_cut_off(server):
    with server.connect() as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(256 * 1024 + 1, b"x"))
        assert connection.recv(1000).startswith((b"HTTP/1.1 400", b"HTTP/1.1 431"))


@pytest.mark.parametrize("kibibytes", [250, 257, 400])
def test_the_limit_on_headers_holds_however_they_arrive(server, kibibytes):
    response = httpx.get(f"{server.url}/healthz", headers={"X-Padding": "x" * kibibytes * 1024})
    assert response.status_code in ([200] if kibibytes < 256 else [400, 431])


def test_a_port_in_use_is_said_before_the_first_token_is_spent(tmp_path, sqlite_server):
    result = Terminal(tmp_path).run("serve", "--port", sqlite_server.port, status=1)
    assert (result.stdout, "already in use" in result.stderr) == ("", True)


@pytest.mark.parametrize("url", ["clusterbook.example", "https://clusterbook.example/?x=1"])
def test_a_bad_public_url_stops_the_server(tmp_path, url):
    result = Terminal(tmp_path).run("serve", status=1, CLUSTERBOOK_PUBLIC_URL=url)
    assert (result.stdout, "CLUSTERBOOK_PUBLIC_URL must be" in result.stderr) == ("", True)


def test_a_public_url_must_agree_with_the_root_path(tmp_path):
    url = "https://tools.example/other"
    result = Terminal(tmp_path).run("serve", "--root-path", "/book", status=1, CLUSTERBOOK_PUBLIC_URL=url)
    assert "ends in /other, but --root-path is /book" in result.stderr


def test_an_engine_that_is_not_installed_is_named_with_its_extra(tmp_path):
    hidden = "import sys; sys.modules['granian'] = None; from clusterbook.cli import main; main()"
    server = Server(tmp_path, command=[sys.executable, "-c", hidden], engine="granian")
    server.spawn()
    assert server.process.wait(60) == 1
    assert "pip install 'clusterbook[granian]'" in server.log.read_text()
