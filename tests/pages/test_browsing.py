import re

import pytest

from tests.pages.visitor import form_of
from tests.support.cases import hosts, server_def
from tests.support.servers import Server, eventually


def test_an_empty_server_offers_an_example(tmp_path, visit):
    with Server(tmp_path) as server:
        visitor = visit(server=server)
        visitor.submit(visitor.submit(visitor.get("/")), action="save")
        assert server.admin.get("/clusters/example").json()["task_count"] == 3


def test_every_warned_task_is_marked_and_the_table_is_searched(admin, api, name):
    api.save(name, server_def(worker=[*hosts(100), *(f"odd{number}:40000" for number in range(30))]))
    assert admin.get(f"/clusters/{name}").text.count('class="mark warned"') == 30
    for query, count in (("warned=on", 30), ("q=NODE0009", 10), ("page=99", 30)):
        assert admin.get(f"/clusters/{name}?{query}").text.count("Boot lines of") == count
    chosen = admin.get(f"/clusters/{name}?job=worker&index=77&launch=run").text
    assert f"run {name} --job worker --index 77 --ref 1 --launch run -- " in chosen
    assert "Boot lines of worker/77" in chosen


@pytest.mark.parametrize("path", ["/download", "/tasks/worker/1"])
@pytest.mark.parametrize("form", ["json", "text", "protobuf", "delimited"])
def test_a_download_is_what_the_api_serves(admin, api, name, path, form):
    api.save(name, server_def(worker=["a:1", "b:1,c:2"]))
    served = api.get(f"/clusters/{name}{path.removeprefix('/download')}?as={form}")
    assert admin.get(f"/clusters/{name}{path}?form={form}").content == served.raise_for_status().content


def test_a_board_refreshes_itself_and_shows_who_is_missing(admin, api, name):
    api.save(name, server_def(worker=hosts(3)))
    api.get(f"/clusters/{name}/ranks/1?launch=run")
    board = f"/clusters/{name}/launches/run"
    eventually(lambda: "2 tasks missing" in admin.get(board).text)
    assert (
        "refresh" in admin.get(board).headers and "refresh" not in admin.get(f"{board}?paused=true").headers
    )
    assert board in admin.get(f"/clusters/{name}").text
    admin.post(f"{board}/delete")
    assert admin.get(board).status_code == 404


def test_an_archived_cluster_is_listed_apart_and_restored(admin, api, name):
    api.save(name, server_def(worker=["a:1"]))
    page, link = admin.post(f"/clusters/{name}/archive"), f'href="/clusters/{name}"'
    assert link not in admin.get(f"/?q={name}").text and link in admin.get(f"/?q={name}&archived=true").text
    admin.post(re.search(r'action="([^"]*restore)"', page.text)[1])
    assert api.get(f"/clusters/{name}").status_code == 200


def test_a_rollback_asks_again_when_the_cluster_has_moved(admin, api, name):
    for port in (1, 2):
        api.save(name, server_def(worker=[f"a:{port}"]))
    page = admin.get(f"/clusters/{name}/rollback?ref=1")
    api.save(name, server_def(worker=["a:3"]))
    again = admin.submit(page, message="undo")
    assert (again.status_code, form_of(again)[1]["message"]) == (412, "undo")
    admin.submit(again)
    assert api.get(f"/clusters/{name}").json()["summary"] == ["worker/0: a:3 -> a:1"]


def test_a_new_token_is_shown_once(admin, sqlite_server, name):
    page = admin.submit(admin.get("/tokens"), name=name, role="editor", scope="x-*", days="1")
    token = re.search(r"cbk_\w+", page.text)[0]
    with sqlite_server.api(token) as client:
        assert client.get("/whoami").json() == {"name": name, "role": "editor", "scope": "x-*"}
    assert token not in admin.get("/tokens").text


def test_an_upload_is_inspected_and_then_downloaded(admin):
    chosen = {"type": "RecvBufRespExtra", "from": "raw", "as": "raw"}
    page = admin.submit(admin.get("/convert"), chosen, upload=("tensor", b"\xff" * 10_000))
    assert "4096 + 4096 + 1808" in page.text
    assert admin.submit(page, action="download").content == b"\xff" * 10_000
