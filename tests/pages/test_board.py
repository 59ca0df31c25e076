from playwright.sync_api import expect

from tests.pages.browsing import PHONE, confirm, out_of_view, press_twice
from tests.support.roll_call import Launch, gather
from tests.support.servers import eventually

SOON = 30_000


def test_a_board_follows_a_launch_from_before_its_first_task_and_stays_where_it_was_scrolled(
    browse, site, name
):
    site.admin.save(name, {"worker": ["*+"]})
    page = browse(site, f"/clusters/{name}/launches/run", viewport=PHONE)
    expect(page.locator("main")).to_contain_text("No task has arrived with this id yet")
    launch = Launch(site.admin, name, size=20)
    tasks = [launch.task(f"worker/{index}", f"n{index}:2222", machine=f"gpu{index}") for index in range(20)]
    gather(*tasks)
    expect(page.locator("#tasks")).to_contain_text("20 running", timeout=SOON)

    page.locator("#tasks tbody tr").last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    tasks[0].report("exited", exit_code=0)
    expect(page.locator("#tasks")).to_contain_text("1 succeeded", timeout=SOON)
    assert scrolled > 500 and abs(page.evaluate("scrollY") - scrolled) < 100

    tasks[7].report("exited", exit_code=3, tail="<b>out of memory</b>")
    expect(page.locator(".cause")).to_have_text(
        "worker/7 on gpu7 (n7:2222) exited with status 3.", timeout=SOON
    )
    expect(page.get_by_text("<b>out of memory</b>")).to_be_visible()
    expect(page.locator("#tasks tbody th").first).to_have_text("worker/7")
    assert out_of_view(page) == []


def test_a_board_shows_notes_earlier_attempts_and_whom_it_waits_for(admin, api, name):
    api.save(name, {"worker": ["*", "*"]})
    launch = Launch(api, name)
    launch.task(0, failure="its port is taken").join()
    again = launch.task("worker/0", "n0:1")
    again.join()
    again.report("beat", notes=["TensorFlow 2.15 lacks a field."])
    text = admin.get(launch.path).text
    for expected in ("attempt 2", "Waiting for worker/1.", "its port is taken", "lacks a field"):
        assert expected in text
    assert "No task matches" in admin.get(launch.path, params={"q": "nowhere"}).text
    assert 'data-seconds="0"' in admin.get(launch.path, params={"paused": "true"}).text


def test_a_board_of_plain_fetches_shows_who_is_missing_until_it_is_deleted(
    browse, sqlite_server, admin, name
):
    sqlite_server.admin.save(name, {"worker": ["a:1", "b:1", "c:1"]})
    sqlite_server.admin.get(f"/clusters/{name}/ranks/1?launch=run")
    board = f"/clusters/{name}/launches/run"
    eventually(lambda: "2 tasks missing" in admin.get(board).text)
    page = browse(sqlite_server, f"/clusters/{name}/launches")
    confirm(page, "Delete", press_twice)
    expect(page.get_by_role("status")).to_contain_text("The launch is deleted")
    assert (
        admin.get(board).status_code == admin.get("/clusters/no-such-cluster/launches/run").status_code == 404
    )
