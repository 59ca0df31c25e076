"""A request's body reaches its route whole, or not at all."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.cases import hosts
from tests.support.servers import ADMIN_TOKEN, require

DEFLATE = 'compression_algorithm: "deflate"'
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


def put(name, headers, token=ADMIN_TOKEN):
    return (
        f"PUT /api/v1/profiles/{name}?from=text HTTP/1.1\r\nHost: x\r\n"
        f"Authorization: Bearer {token}\r\n{headers}\r\n"
    ).encode()


def stored(server, name):
    return server.admin.get(f"/profiles/{name}?as=text").text


def test_curl_offers_http2_and_its_body_arrives(server, name):
    command = [require(shutil.which("curl"), "curl"), "--http2", "--fail", "--verbose", "--noproxy", "*"]
    command += ["-X", "PUT", "-H", f"Authorization: Bearer {ADMIN_TOKEN}", "--data-binary", DEFLATE]
    sent = subprocess.run(
        [*command, f"{server.url}/api/v1/profiles/{name}?from=text"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "> Upgrade: h2c" in sent.stderr
    assert DEFLATE in stored(server, name)


def test_javas_client_offers_http2_and_its_bodies_arrive(server, name):
    java, program = require(shutil.which("java"), "Java"), Path(__file__).with_name("Save.java")
    sent = subprocess.run(
        [java, program, f"{server.url}/api/v1/clusters/{name}", ADMIN_TOKEN], capture_output=True, text=True
    )
    assert sent.stdout.split() == ["201", "201", "401"], sent.stderr
    counts = [
        server.admin.get(f"/clusters/{name}-{size}").json()["task_count"] for size in ("small", "large")
    ]
    assert counts == [2, 20_000]


@pytest.mark.parametrize(
    ("framing", "body"),
    [
        (f"Content-Length: {len(DEFLATE)}\r\n", DEFLATE),
        ("Transfer-Encoding: chunked\r\n", f"{len(DEFLATE):x}\r\n{DEFLATE}\r\n0\r\n\r\n"),
    ],
)
def test_each_request_on_a_connection_may_offer_an_upgrade(server, name, framing, body):
    with server.connect() as connection, connection.makefile("rb") as answers:
        connection.sendall(put(f"{name}-a", OFFER + framing) + body.encode())
        connection.sendall(put(f"{name}-b", f"{OFFER}{framing}Connection: close\r\n") + body.encode())
        assert answers.read().count(b"HTTP/1.1 201") == 2
    assert DEFLATE in stored(server, f"{name}-a")
    assert DEFLATE in stored(server, f"{name}-b")


@pytest.mark.parametrize("offer", ["", OFFER])
@pytest.mark.parametrize(
    ("framing", "body"),
    [
        ("Content-Length: 500\r\n", ""),
        ("Content-Length: 500\r\n", DEFLATE),
        ("Transfer-Encoding: chunked\r\n", f"{len(DEFLATE):x}\r\n{DEFLATE}\r\n"),
    ],
)
def test_a_body_that_ends_early_is_not_saved(server, name, offer, framing, body):
    with server.connect() as connection, connection.makefile("rb") as answer:
        connection.sendall(put(name, f"{offer}{framing}Expect: 100-continue\r\n"))
        assert answer.readline().startswith(b"HTTP/1.1 100")  # The route is now waiting for the body.
        connection.sendall(body.encode())
        connection.shutdown(socket.SHUT_WR)
        assert b"HTTP/1.1 2" not in answer.read()
    assert server.admin.put(f"/profiles/{name}", json={}).json()["version"] == 1


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(server, name):
    with server.connect() as connection:
        connection.sendall(put(name, f"Content-Length: {16 * 2**20 + 1}\r\n"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(("token", "status"), [(ADMIN_TOKEN, b"413"), ("wrong", b"401")])
def test_a_client_that_sends_all_of_a_refused_body_can_still_read_why(server, name, token, status):
    size = 17 * 2**20
    with server.connect() as connection:
        head = put(name, f"Content-Length: {size}\r\nConnection: close\r\n", token)
        connection.sendall(head + b" " * size)
        assert connection.recv(1000).startswith(b"HTTP/1.1 " + status)


def test_a_body_of_unannounced_size_is_cut_off_at_the_limit(server, name):
    assert server.admin.put(f"/profiles/{name}", content=(b" " * 2**20 for _ in range(17))).status_code == 413


def test_large_bodies_wait_their_turn(server, name):
    cluster = json.dumps({"worker": hosts(600)}).ljust(2**20)
    with ThreadPoolExecutor(20) as pool:
        saved = pool.map(lambda number: server.admin.save(f"{name}-{number}", cluster), range(20))
        assert [version["task_count"] for version in saved] == [600] * 20
