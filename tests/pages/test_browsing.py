import html
import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from clusterbook.api_types.forms import TaskForm
from tests.pages.browsing import press
from tests.support.cases import hosts, server_def
from tests.support.servers import Server, unique


def test_an_empty_server_offers_two_ways_to_start(tmp_path, browse):
    with Server(tmp_path) as server:
        pages = {button: browse(server) for button in ("Use open addresses", "Use the example")}
        for button, page in pages.items():
            press(page, button)
            press(page, "Save version 1")
        counts = {item["name"]: item["task_count"] for item in server.admin.get("/clusters").json()["items"]}
        assert counts == {"anywhere": 2, "example": 3}


def test_a_diff_that_renumbers_names_the_hosts_that_went_and_came(browse, sqlite_server, api, name):
    api.save(name, server_def(worker=hosts(200)))
    api.save(name, server_def(worker=[*hosts(200)[1:], "spare:2222"]))
    page = browse(sqlite_server, f"/clusters/{name}/diff")
    expect(page.locator(".in-and-out p")).to_have_text([f"Removed: {hosts(1)[0]}", "Added: spare:2222"])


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


@pytest.mark.parametrize("kind", ["clusters", "profiles"])
def test_a_downloaded_manifest_changes_nothing_when_it_is_saved(admin, api, name, kind):
    api.save(name, {"compression_level": 1}, "profiles")
    api.save(name, server_def(worker=hosts(3)), profile=name, strategy="multi_worker")
    link = re.search(r'href="([^"]*)">Manifest', admin.get(f"/{kind}/{name}").text)[1]
    file = admin.get(html.unescape(link))
    assert f'filename="{name}-v1.yaml"' in file.headers["content-disposition"]
    assert api.save(name, file.content, kind, **{"from": "manifest"})["version"] == 1


def test_the_list_shows_what_is_running_and_what_has_just_failed(admin, api, name):
    api.save(name, server_def(worker=["*+"]))

    def join(launch, rank, **body):
        path = f"/clusters/{name}/launches/{launch}/ranks/{rank}?size=2&wait=0"
        api.put(path, json={"process": f"a-secret-of-process-{rank}", **body})

    assert "Launches</th>" not in admin.get(f"/?q={name}").text
    for rank in (0, 1):
        join("good", rank, address=f"127.0.0.1:{2222 + rank}")
    join("bad", 0, failure="Its port is taken.")
    links = re.findall(r'launches/(\w+)"[^>]*>([^<]*)', admin.get(f"/?q={name}").text)
    assert links == [("bad", "1 failed"), ("good", "1 running")]
    # The board links to this, though the version stores only worker/0.
    assert (
        "--index 1 --ref 1 --launch good --size 2 --"
        in admin.get(f"/clusters/{name}?launch=good&index=1").text
    )


def test_an_archived_cluster_is_listed_apart_and_restored(admin, api, name):
    api.save(name, server_def(worker=["a:1"]))
    page, link = admin.post(f"/clusters/{name}/archive"), f'href="/clusters/{name}"'
    assert link not in admin.get(f"/?q={name}").text and link in admin.get(f"/?q={name}&archived=true").text
    admin.post(re.search(r'action="([^"]*restore)"', page.text)[1])
    assert api.get(f"/clusters/{name}").status_code == 200


@pytest.mark.parametrize("typed", ["v1", " V1 ", "1"])
def test_a_version_is_typed_as_the_pages_write_it(browse, sqlite_server, api, name, typed):
    for port in (2222, 2223):
        api.save(name, server_def(worker=[f"a:{port}"]))
    page = browse(sqlite_server, f"/clusters/{name}")
    page.get_by_label("Version or label").fill(typed)
    press(page, "View")
    expect(page.locator("main")).to_contain_text("This is version 1")
    page.get_by_role("link", name="History").click()
    page.get_by_label("From").fill(typed)
    page.get_by_label("To", exact=True).fill("v2")
    press(page, "Compare")
    expect(page.locator("ins")).to_have_text("a:2223")


@pytest.mark.parametrize("page", ["/clusters/{}?ref=", "/profiles/{}?ref=", "/clusters/{}/diff?base="])
@pytest.mark.parametrize(("typed", "status"), [("v9", 404), ("prod", 404), ("a b", 422)])
def test_a_version_that_is_not_there_can_be_typed_again(admin, api, name, page, typed, status):
    api.save(name, server_def(worker=["a:2222"]))
    api.save(name, {}, "profiles")
    answer = admin.get(page.format(name) + typed)
    assert answer.status_code == status
    assert f'value="{typed}"' in answer.text and 'role="alert"' in answer.text


@pytest.mark.parametrize("span", ["base=1&ref=13", "base=13&ref=1"])
def test_a_diff_credits_everyone_who_saved_in_between(sqlite_server, admin, name, span):
    authors = [unique("author") + "-x" for _ in range(14)]
    for port, author in enumerate(authors, 2222):
        with sqlite_server.api(sqlite_server.token("editor", author)) as api:
            api.save(name, server_def(worker=[f"a:{port}"]))
    page = admin.get(f"/clusters/{name}/diff?{span}").text
    assert [author for author in authors if author in page] == authors[1:13]


def test_a_clusters_audit_tab_lists_no_namesake(browse, sqlite_server, api, name):
    api.save(name, server_def(worker=["a:2222"]))
    api.save(name, {}, "profiles")
    sqlite_server.token("reader", name)
    page = browse(sqlite_server, f"/clusters/{name}")
    page.get_by_label("This cluster").get_by_role("link", name="Audit log").click()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_the_reference_shows_every_body(admin):
    paths = admin.get("/openapi.json").json()["paths"]
    bodies = sum("requestBody" in operation for path in paths.values() for operation in path.values())
    assert admin.get("/docs").text.count(">Body</") == bodies > 4


def test_open_addresses_are_explained_and_never_downloaded_as_a_task(admin, api, name):
    api.save(name, server_def(chief=["head:2222"], worker=["*:2222", "*+"]))
    for page in ("", "/diff", "/blame"):
        glosses = re.findall(r'class="gloss">([^<]*)', admin.get(f"/clusters/{name}{page}").text)
        assert glosses == ["host from the launch", "from the launch, and any further tasks"]
    assert ">3+</td>" in admin.get(f"/?q={name}").text
    overview = admin.get(f"/clusters/{name}").text
    assert "2 tasks or more from the launch" in overview and "/tasks/" not in overview
    for form in get_args(TaskForm):
        assert admin.get(f"/clusters/{name}/tasks/chief/0?form={form}").status_code == 409


def test_an_upload_is_inspected_and_then_downloaded(admin):
    chosen = {"type": "RecvBufRespExtra", "from": "raw", "as": "raw"}
    page = admin.submit(admin.get("/convert"), chosen, upload=("tensor", b"\xff" * 10_000))
    assert "4096 + 4096 + 1808" in page.text
    assert admin.submit(page, action="download").content == b"\xff" * 10_000
