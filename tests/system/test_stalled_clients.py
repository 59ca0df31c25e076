"""Clients that stop halfway hold neither a connection nor memory for long."""

import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import httpx

from tests.support.cases import hosts
from tests.support.processes import established_connections, on_linux
from tests.support.servers import ADMIN_TOKEN, Server, certificate, eventually

PUT = "PUT /api/v1/profiles/p HTTP/1.1\r\nHost: x\r\nContent-Length: 9000\r\nAuthorization: Bearer {}\r\n\r\n"
FORM = (
    "POST {} HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    "Content-Length: {}\r\n\r\n"
)
HEALTH = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
MIB = 2**20
# What each sends at first, and then every second.
STALLS = {
    "silent": ("", ""),
    "half a head": (HEALTH[:-2], ""),
    "a trickling head": (HEALTH[:-2] + "Cookie: ", "x"),
    "idle after an answer": (HEALTH, ""),
    "a trickling second head": (HEALTH + HEALTH[:-2] + "Cookie: ", "x"),
    "half a body": (PUT.format(ADMIN_TOKEN) + "{", ""),
    "a trickling body": (PUT.format(ADMIN_TOKEN), " "),
    "a trickling body that was refused": (PUT.format("wrong"), " "),
    "a large body that was refused": (PUT.format("wrong").replace("9000", "9000000"), " "),
    "half a form": (FORM.format("/login", 9000) + "token=", ""),
    "half a form for a page that needs a sign-in": (FORM.format("/tokens", 9000) + "name=", ""),
}


def is_dropped_in_time(server, first, trickle):
    deadline = time.monotonic() + 30
    with server.connect() as connection:
        connection.sendall(first.encode())
        connection.settimeout(1)
        while time.monotonic() < deadline:
            try:
                connection.sendall(trickle.encode())
                if not connection.recv(MIB):
                    return True
            except TimeoutError:
                pass
            except ConnectionError:
                return True
    return False


def test_stalled_connections_are_dropped_and_waiters_are_not(tmp_path, sqlite_server, postgres_server, name):
    """All in one test, since each takes 20 seconds."""
    cert, key = certificate(tmp_path)
    with ExitStack() as stack:
        pool, dropped, waiters = stack.enter_context(ThreadPoolExecutor(30)), {}, []
        for server in (sqlite_server, postgres_server):
            server.admin.save(name, {"worker": ["a:1"]})
            path = f"/clusters/{name}/ranks/0?wait=23"
            waiters.append(pool.submit(server.admin.get, path, headers={"If-None-Match": "*"}))
            for stall, sent in STALLS.items():
                dropped[server.engine, stall] = pool.submit(is_dropped_in_time, server, *sent)
        for engine in ("uvicorn", "granian"):
            tls = Server(tmp_path / engine, arguments=["--tls-cert", cert, "--tls-key", key], engine=engine)
            dropped[engine, "no TLS handshake"] = pool.submit(
                is_dropped_in_time, stack.enter_context(tls), "", ""
            )
        assert [case for case, result in dropped.items() if not result.result()] == []
        assert [waiter.result().status_code for waiter in waiters] == [304, 304]


def ask_for_a_large_answer(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, MIB // 8)
    connection.request(
        "GET", "/api/v1/clusters/c/ranks/7", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}
    )
    return connection


def is_whole_when_read_slowly(server):
    """Each pause is shorter than a stall, and together they are longer."""
    with closing(ask_for_a_large_answer(server)) as connection:
        answer, body = connection.getresponse(), b""
        for _ in range(3):
            time.sleep(8)
            body += answer.read(MIB)
        return hashlib.sha256(body + answer.read()).hexdigest() == answer.headers["Clusterbook-SHA256"]


def open_connections(server):
    return sum(local.endswith(f":{server.port:04X}") for local, _ in established_connections())


@on_linux
def test_clients_that_stop_reading_hold_little_memory_and_are_dropped(tmp_path, engine):
    with Server(tmp_path, engine=engine) as server, ExitStack() as stack:
        server.admin.save("c", {"worker": hosts(30_000, ("x" * 60 + ".") * 3)})
        assert len(server.admin.get("/clusters/c/ranks/7").content) > 6 * MIB
        before = server.peak_memory()
        is_whole = stack.enter_context(ThreadPoolExecutor()).submit(is_whole_when_read_slowly, server)
        for _ in range(80):
            connection = stack.enter_context(closing(ask_for_a_large_answer(server)))
            assert stack.enter_context(connection.getresponse()).status == 200
        assert open_connections(server) >= 80
        assert is_whole.result()
        assert server.peak_memory() - before < 150 * MIB
        eventually(lambda: open_connections(server) == 0)
        eventually(lambda: server.metric("clusterbook_requests_total") > 80)
        assert "ERROR" not in server.log.read_text()


@on_linux
def test_strangers_posts_hold_little_memory_and_keep_nobody_out(tmp_path, engine):
    with Server(tmp_path, engine=engine) as server, ExitStack() as stack:
        before = server.peak_memory()
        almost_whole = (FORM.format("/login", 16 * MIB) + "token=").encode().ljust(15 * MIB, b"x")
        for _ in range(40):
            with suppress(ConnectionError):
                stack.enter_context(server.connect()).sendall(almost_whole)
        assert server.peak_memory() - before < 100 * MIB

        assert server.admin.save("c", '{"worker": ["a:1"]}'.ljust(MIB))["version"] == 1
        typed = "typed-before-signing-out-" * 40_000
        held = httpx.post(f"{server.url}/tokens", data={"name": typed}, timeout=60)
        assert (held.status_code, typed in held.text) == (401, True)

        for token in [b"%41" * 5 * MIB] + [b"x" * 15 * MIB] * 12:
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            refused = httpx.post(
                f"{server.url}/login", content=b"token=" + token, headers=headers, timeout=60
            )
            assert refused.status_code == 401
        for _ in range(10):  # Each is answered with its form, and never reads the answer.
            whole = FORM.format("/tokens", 16 * MIB).encode() + b"name=".ljust(16 * MIB, b"x")
            stack.enter_context(server.connect()).sendall(whole)
        assert server.admin.save("c", '{"worker": ["b:1"]}'.ljust(MIB))["version"] == 2
        assert server.peak_memory() - before < 300 * MIB
