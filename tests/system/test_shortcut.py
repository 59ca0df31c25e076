"""The boot fetch skips FastAPI's routing, but not the Gate."""

from tests.support.servers import Server, eventually
from tests.system.broken_server import COMMAND


def test_the_short_cut_is_taken_and_an_error_on_it_is_answered_logged_and_counted(tmp_path, engine):
    with Server(tmp_path, command=COMMAND, engine=engine, FAULT="boot path") as server:
        server.admin.save("c", {"worker": ["a:1"]})
        for path in ("tasks/worker/0", "ranks/0?launch=run&size=1"):
            assert server.admin.get(f"/clusters/c/{path}").status_code == 200
        assert server.admin.get("/clusters/c/ranks/0?unusual=1").status_code == 418
        assert server.api("wrong").get("/clusters/c/ranks/0").status_code == 401

        failed = server.admin.get("/clusters/broken/tasks/worker/0")
        assert (failed.status_code, "its log has the cause" in failed.json()["detail"]) == (500, True)
        assert server.metric('clusterbook_requests_total{method="GET",route="get_task",status="500"}') == 1
        eventually(lambda: "GET /api/v1/clusters/broken/tasks/worker/0 500" in server.log.read_text())
        assert "RuntimeError: broken on purpose" in server.log.read_text()
        assert server.admin.get("/clusters/broken").json() == failed.json()  # The ordinary way.
