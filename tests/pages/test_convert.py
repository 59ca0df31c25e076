import random

import pytest
from playwright.sync_api import expect

from tests.pages.browsing import PHONE, press
from tests.pages.visitor import form_of

MIB = 2**20
TENSOR = {"type": "RecvBufRespExtra", "from": "raw", "as": "raw"}


def choose_file(page, name, content):
    page.get_by_label("Or upload").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )


def test_an_empty_form_converts_nothing(admin):
    page = admin.submit(admin.get("/convert"), paste=" \n")
    assert page.status_code == 422
    assert "nothing to convert" in page.text


def test_a_refusal_names_the_format_that_was_assumed(admin):
    assert "&#34;json&#34; was assumed" in admin.submit(admin.get("/convert"), paste='{"cluster": ').text


def test_a_manifest_is_converted_with_a_word_on_what_is_left_out(admin):
    pasted = "kind: Cluster\nname: resnet\nprofile: wan\njobs: {worker: '*+'}"
    page = admin.submit(admin.get("/convert"), paste=pasted)
    assert "<code>manifest</code>" in page.text
    assert "<code>wan</code> are not copied in" in page.text


def test_the_newer_of_a_paste_and_an_upload_is_read(browse, sqlite_server):
    page = browse(sqlite_server, "/convert")
    choose_file(page, "hosts.txt", b"first")
    press(page, "Convert")
    page.get_by_label("Paste").fill("second")
    press(page, "Convert")
    expect(page.locator("#result")).to_contain_text("second:2222")
    choose_file(page, "hosts.txt", b"third")
    press(page, "Convert")
    page.get_by_label("To", exact=True).select_option("text")
    press(page, "Convert")
    expect(page.locator("#result")).to_contain_text('value: "third:2222"')


@pytest.mark.parametrize("path", ["/convert", "/new/clusters"])
def test_a_paste_beside_an_upload_is_kept_until_the_user_chooses(admin, path):
    asked = admin.submit(admin.get(path), paste="pasted", upload=("hosts.txt", b"uploaded"), action="load")
    for page in (asked, admin.submit(asked, action="load")):
        assert page.status_code == 422
        assert "both pasted text and the file" in page.text
        assert form_of(page)[1]["paste"] == "pasted"
    assert "uploaded:2222" in admin.submit(asked, paste="", action="load").text


def test_an_upload_of_the_largest_size_can_be_downloaded(admin):
    tensor = random.Random(1).randbytes(16 * MIB)
    shown = admin.submit(admin.get("/convert"), TENSOR, upload=("tensor", tensor))
    downloaded = admin.submit(shown, action="download")
    assert downloaded.status_code == 200
    assert downloaded.content == tensor


@pytest.mark.parametrize(("script", "size"), [(False, 17 * MIB), (True, 200 * MIB)])
def test_an_oversized_upload_keeps_the_form(browse, sqlite_server, tmp_path, script, size):
    with (tmp_path / "large.pb").open("wb") as file:
        file.truncate(size)
    page = browse(sqlite_server, "/new/clusters", script=script)
    page.get_by_label("GPU devices").fill("2")
    page.get_by_label("Or upload").set_input_files(tmp_path / "large.pb")
    press(page, "Preview changes")
    expect(page.get_by_role("alert")).to_contain_text('"large.pb" is larger than the limit of 16 MiB')
    expect(page.get_by_label("GPU devices")).to_have_value("2")


@pytest.mark.parametrize(
    ("message", "target"),
    [("ServerDef", target) for target in ("json", "text", "protobuf", "delimited", "tf_config", "manifest")]
    + [("RecvBufRespExtra", "raw")],
)
def test_every_download_is_read_back(admin, message, target):
    chosen = {"type": message, "as": target, "action": "download"}
    source = "raw" if target == "raw" else ""
    first = admin.submit(admin.get("/convert"), chosen | {"from": source}, paste="gpu[1-3]")
    name = first.headers["Content-Disposition"].split('"')[1]
    second = admin.submit(admin.get("/convert"), chosen, upload=(name, first.content))
    assert (second.status_code, second.content) == (200, first.content)


def test_the_result_is_in_sight_on_a_phone(browse, sqlite_server):
    page = browse(sqlite_server, "/convert", viewport=PHONE)
    page.get_by_label("Paste").fill("gpu[1-64]")
    press(page, "Convert")
    expect(page.locator("#result pre")).to_be_in_viewport()


def test_a_forbidden_form_is_kept_for_another_sign_in(sqlite_server, visit, admin, api, name):
    reader = visit(sqlite_server.token("reader"))
    refused = reader.submit(admin.get("/new/clusters"), name=name, paste="a b", action="preview")
    assert (refused.status_code, form_of(refused)[1]["paste"]) == (403, "a b")
    asked = reader.submit(refused, resume="on")
    reader.submit(reader.submit(asked, token=sqlite_server.token("editor")), action="save")
    assert api.get(f"/clusters/{name}").json()["task_count"] == 2
