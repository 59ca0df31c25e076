import pytest
from playwright.sync_api import expect

from tests.pages.browsing import PHONE, out_of_view, press, press_twice
from tests.support.cases import server_def
from tests.support.servers import unique

GPUS = [f"gpu{number:02}:2222" for number in range(1, 17)]
WORKERS = "#job-0-addresses"


def without(*numbers):
    return [address for number, address in enumerate(GPUS, start=1) if number not in numbers]


def jobs_of(site, name):
    jobs = site.admin.get(f"/clusters/{name}").json()["definition"]["cluster"]["job"]
    return {job["name"]: list(job["tasks"].values()) for job in jobs}


@pytest.fixture
def editor(browse, site, name):
    site.admin.save(name, {"worker": GPUS})
    return browse(site, f"/clusters/{name}/edit")


@pytest.fixture
def colleague(site):
    """Makes another editor, as their name and their client."""
    clients = []

    def colleague():
        name = unique("colleague")
        clients.append(site.api(site.token("editor", name)))
        return name, clients[-1]

    yield colleague
    for client in clients:
        client.close()


def test_a_merge_keeps_every_change_and_names_every_author(editor, site, name, colleague):
    editor.fill(WORKERS, "gpu[01-04,06-11] mine gpu[13-16]")
    (first, first_api), (second, second_api) = colleague(), colleague()
    first_api.save(name, {"worker": without(10)})
    second_api.save(name, {"worker": without(10, 12)})
    press(editor, "Preview changes")
    expect(editor.locator("#race")).to_contain_text(f"{first} saved version 2")
    expect(editor.locator("#race")).to_contain_text(f"{second} saved version 3")
    expect(editor.get_by_role("button", name="Save version")).to_have_count(0)
    editor.set_viewport_size(PHONE)
    assert not out_of_view(editor)
    editor.get_by_label("Theirs: removed").check()
    press(editor, "Continue")
    press(editor, "Save version 4")
    assert jobs_of(site, name) == {"worker": without(5, 10, 12)}


def test_back_shows_the_form_as_it_was_left(editor, site, name):
    editor.fill(WORKERS, "gpu[02-16]")
    editor.get_by_label("GPU devices").fill("2")
    press(editor, "Preview changes")
    site.admin.save(name, {"worker": without(10)})
    editor.go_back()
    expect(editor.locator(WORKERS)).to_have_value("gpu[02-16]")
    expect(editor.get_by_label("GPU devices")).to_have_value("2")

    press(editor, "Add a job")
    editor.fill("#job-1-name", "ps")
    editor.fill("#job-1-addresses", "ps1:99999")
    press(editor, "Preview changes")
    editor.go_back()
    expect(editor.locator("#job-1-name")).to_have_value("ps")
    editor.go_forward()
    editor.fill("#job-1-addresses", "ps1")
    press(editor, "Preview changes")
    expect(editor.locator("#race")).to_be_visible()
    press(editor, "Save version 3")
    assert jobs_of(site, name) == {"worker": without(1, 10), "ps": ["ps1:2222"]}


@pytest.mark.parametrize("script", [True, False], ids=["script", "no_script"])
def test_back_without_the_browser_s_copy_undoes_nothing(browse, sqlite_server, api, name, script):
    api.save(name, {"worker": GPUS})
    editor = browse(sqlite_server, f"/clusters/{name}/edit", script=script)
    editor.fill(WORKERS, "gpu[02-16]")
    press(editor, "Preview changes")
    api.save(name, {"worker": without(10)})
    editor.context.new_cdp_session(editor).send("Network.clearBrowserCache")
    editor.go_back()
    press(editor, "Preview changes")
    expect(editor.get_by_role("status")).to_contain_text("the same as version 2")


def test_back_after_signing_out_shows_no_cluster(editor):
    press(editor, "Sign out")
    editor.go_back()
    expect(editor.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_archiving_after_the_preview_stops_the_save(editor, site, name, colleague):
    editor.fill(WORKERS, "gpu[02-16]")
    press(editor, "Preview changes")
    archiver, api = colleague()
    api.delete(f"/clusters/{name}").raise_for_status()
    press(editor, "Save version 2")
    expect(editor.locator("#race")).to_contain_text(f"{archiver} archived it")
    expect(editor.locator("#preview")).to_contain_text("Saving restores it")
    assert api.get(f"/clusters/{name}").status_code == 404
    press(editor, "Save version 2")
    assert jobs_of(site, name) == {"worker": without(1)}


def test_a_double_click_on_save_says_that_it_saved(browse, site, name):
    page = browse(site, "/new/clusters")
    page.fill("#name", name)
    for version in (1, 2):
        page.fill(WORKERS, f"gpu[1-{version}]")
        press(page, "Preview changes")
        press_twice(page, f"Save version {version}")
        expect(page.get_by_role("status")).to_contain_text("Saved as a new version")
        assert site.admin.get(f"/clusters/{name}").json()["version"] == version
        page.goto(f"{site.url}/clusters/{name}/edit")


@pytest.mark.parametrize("script", [True, False], ids=["script", "no_script"])
def test_a_first_cluster_takes_its_addresses_from_the_launch(browse, sqlite_server, api, name, script):
    page = browse(sqlite_server, "/new/clusters", script=script)
    page.fill("#name", name)
    page.get_by_label("From the launch: the rest").check()
    expect(page.locator(WORKERS)).to_be_hidden()
    press(page, "Add a job")
    page.fill("#job-1-name", "ps")
    page.get_by_label("From the launch: a count").last.check()
    page.fill("#job-1-size", "2")
    page.fill("#job-1-port", "2222")
    press(page, "Preview changes")
    press(page, "Save version 1")
    expected = server_def(ps=["*:2222", "*:2222"], worker=["*+"])["cluster"]
    assert api.get(f"/clusters/{name}").json()["definition"]["cluster"] == expected
    page.goto(f"{sqlite_server.url}/clusters/{name}/edit")
    expect(page.get_by_label("From the launch: the rest").first).to_be_checked()
    expect(page.locator("#job-1-size")).to_have_value("2")
