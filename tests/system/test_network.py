import shutil
import socket
import ssl
import subprocess

import httpx
import pytest

from tests.support.servers import ADMIN_TOKEN, Server, Terminal, eventually, require

FORWARDED = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}


def test_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require(shutil.which("openssl"), "OpenSSL"), *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    with Server(tmp_path, arguments=["--tls-cert", cert, "--tls-key", key]) as server:
        url = server.url.replace("http", "https")
        assert httpx.get(f"{url}/readyz", verify=ssl.create_default_context(cafile=cert)).is_success
        user = Terminal(tmp_path / "home", server, CLUSTERBOOK_URL=url)
        user.run("push", "c", "-", stdin="only-host", SSL_CERT_FILE=cert)
        assert "only-host" in user.run("fetch", "c", "--index", 0, "--as", "json", SSL_CERT_FILE=cert).stdout
        assert "CERTIFICATE_VERIFY_FAILED" in user.run("list", status=1).stderr


def test_a_client_cannot_choose_the_address_that_is_logged(sqlite_server, name):
    sqlite_server.admin.put(f"/profiles/{name}", json={}, headers=FORWARDED)
    assert sqlite_server.admin.get(f"/audit?record={name}").json()["items"][0]["address"] == "127.0.0.1"


def test_behind_a_trusted_proxy_under_a_prefix(tmp_path):
    with Server(
        tmp_path, arguments=["--root-path", "/tools/book/", "--trusted-proxies", "127.0.0.0/8"]
    ) as server:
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


def test_an_endless_header_is_cut_off(sqlite_server):
    with socket.create_connection(("127.0.0.1", sqlite_server.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(256 * 1024 + 1, b"x"))
        assert b"256 KiB" in connection.makefile("rb").read()


def test_a_port_in_use_is_said_before_the_first_token_is_spent(tmp_path, sqlite_server):
    result = Terminal(tmp_path).run("serve", "--port", sqlite_server.port, status=1)
    assert (result.stdout, "already in use" in result.stderr) == ("", True)


@pytest.mark.parametrize("url", ["clusterbook.example", "https://clusterbook.example/?x=1"])
def test_a_bad_public_url_stops_the_server(tmp_path, url):
    result = Terminal(tmp_path).run("serve", status=1, CLUSTERBOOK_PUBLIC_URL=url)
    assert (result.stdout, "CLUSTERBOOK_PUBLIC_URL must be" in result.stderr) == ("", True)
