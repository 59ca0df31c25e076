"""What a client may do with a connection."""

import socket
import time

import pytest

from tests.support.cases import hosts
from tests.support.servers import ADMIN_TOKEN


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("tasks/worker/1?launch=run", {}),
        ("tasks/worker/1", {"Accept-Encoding": "identity"}),
        ("ranks/5?as=tf_config", {}),
        ("tasks/ps/0", {}),
        ("ranks/0?size=1", {}),
        ("ranks/0?lauch=run", {}),
        ("ranks/0?ref=1&ref=2", {}),
        ("ranks/99999999999", {}),
        ("ranks/0", {"Authorization": "Bearer wrong"}),
    ],
)
def test_the_first_answer_on_a_connection_equals_the_second(server, name, path, headers):
    server.admin.save(name, {"worker": hosts(2000)})
    with server.api(ADMIN_TOKEN) as client:
        first, second = (client.get(f"/clusters/{name}/{path}", headers=headers) for _ in range(2))
    assert first.extensions["network_stream"] is second.extensions["network_stream"]
    assert (first.status_code, first.content) == (second.status_code, second.content)
    assert dict(first.headers) | {"date": ""} == dict(second.headers) | {"date": ""}


@pytest.mark.parametrize("cut", ["nowhere", "between them", "in the first", "in the second"])
def test_pipelined_requests_are_answered_in_order_however_they_arrive(server, name, cut):
    server.admin.save(name, {"worker": ["a:1", "b:1"]})
    head = f"HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n"
    first = f"GET /api/v1/clusters/{name}/ranks/0?as=tf_config {head}\r\n"
    both = f"{first}GET /api/v1/clusters/{name}/ranks/1?as=tf_config {head}Connection: close\r\n\r\n".encode()
    place = {"nowhere": 0, "between them": len(first), "in the first": 50, "in the second": len(first) + 50}[
        cut
    ]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(both[:place])
        time.sleep(0.001)
        connection.sendall(both[place:])
        answers = connection.makefile("rb").read()
    assert answers.count(b"HTTP/1.1 200 OK") == 2
    assert answers.index(b'"index":0') < answers.index(b'"index":1')
