"""More requests at once than are let go in one turn of the server's loop."""

import asyncio
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from clusterbook.errors import NotFound
from clusterbook.server.boot.caches import Memo
from clusterbook.wire.schema import parse
from tests.support.cases import hosts
from tests.support.servers import ADMIN_TOKEN, eventually

CROWD = 100


def test_one_save_gives_each_of_a_crowd_its_own_new_server_def(server, name):
    server.admin.save(name, {"worker": hosts(CROWD)})
    with ExitStack() as stack:
        waiting = []
        for index in range(CROWD):
            path = f"/clusters/{name}/tasks/worker/{index}"
            seen = {"If-None-Match": server.admin.get(path).headers["etag"]}
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port, timeout=40)))
            connection.request(
                "GET", f"/api/v1{path}?wait=60", headers=seen | {"Authorization": f"Bearer {ADMIN_TOKEN}"}
            )
            waiting.append(connection)
        eventually(lambda: server.metric("clusterbook_waiters") == CROWD)
        server.admin.save(name, {"worker": hosts(CROWD, "spare")})
        answers = [parse("ServerDef", connection.getresponse().read()) for connection in waiting]
    assert [answer.cluster.job[0].tasks[answer.task_index] for answer in answers] == hosts(CROWD, "spare")
    eventually(lambda: server.metric("clusterbook_waiters") == 0)


@pytest.mark.parametrize(("first", "loads"), [("succeeds", 1), ("fails", 2), ("is cancelled", 2)])
def test_a_crowd_shares_one_load_but_not_its_failure(first, loads):
    begun = []

    async def load():
        begun.append(first)
        is_first = len(begun) == 1
        await asyncio.sleep(0.01)
        if is_first and first == "fails":
            raise NotFound("Only this request names a task that is not there.")
        return "value"

    async def ask_together():
        memo = Memo({})
        requests = [asyncio.create_task(memo.get("key", load)) for _ in range(CROWD)]
        await asyncio.sleep(0)
        requests[1].cancel()
        if first == "is cancelled":
            requests[0].cancel()
        return await asyncio.wait_for(asyncio.gather(*requests, return_exceptions=True), 10)

    answers = asyncio.run(ask_together())
    assert (answers[0] == "value") == (first == "succeeds")
    assert answers[2:] == ["value"] * (CROWD - 2)
    assert len(begun) == loads
