"""Long names and small screens."""

import pytest
from playwright.sync_api import expect

from tests.pages.browsing import DESKTOP, PHONE, out_of_view
from tests.support.cases import hosts, server_def
from tests.support.servers import unique

LONG_HOSTS = [f"bert-large-pretraining-worker-{n}.bert-large-pretraining.research.svc:2222" for n in range(8)]


def longest_name():
    return unique().ljust(63, "w")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_long_names_push_nothing_out_of_view(browse, sqlite_server, viewport):
    name, launch = longest_name(), "r" * 200
    with sqlite_server.api(sqlite_server.token("editor", longest_name(), scope=name)) as api:
        api.save(name, {}, "profiles")
        api.save(name, server_def(worker=["a:1"]))
        api.save(name, server_def(worker=LONG_HOSTS, **{"j" * 100: ["b:1"]}), profile=name, message="m" * 300)
        api.save(name, {"compression_level": 1}, "profiles")
        api.put(f"/clusters/{name}/labels/{longest_name()}", json={"version": 1})
        api.get(f"/clusters/{name}/ranks/0?launch={launch}")
    own = ("", "/history", "/diff", "/blame", "/rollback?ref=1", "/launches", f"/launches/{launch}")
    others = (f"/?q={name}", f"/profiles/{name}", f"/audit?record={name}", "/tokens")
    page = browse(sqlite_server, viewport=viewport)
    for path in [*(f"/clusters/{name}{tab}" for tab in own), *others]:
        assert page.goto(sqlite_server.url + path).ok
        assert not out_of_view(page), path
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], path


def test_tiles_show_what_tells_long_host_names_apart(browse, sqlite_server, api, name):
    mixed = [f"a-very-long-host-name-indeed.rack{n}.example.internal:2222" for n in range(2)]
    api.save(name, server_def(worker=LONG_HOSTS, ps=mixed))
    page = browse(sqlite_server, f"/clusters/{name}")
    expected = [f"bert-large-pretraining-worker-{n}…" for n in range(8)] + [at[:-5] for at in mixed]
    assert page.locator(".host-name").all_text_contents() == expected
    for tile in page.locator(".tile").all():
        frame, text = tile.bounding_box(), tile.locator(".host-name").bounding_box()
        assert text["x"] + text["width"] <= frame["x"] + frame["width"]


def test_a_grids_squares_can_be_tapped_on_a_phone(browse, sqlite_server, api, name):
    api.save(name, server_def(worker=hosts(1000)))
    page = browse(sqlite_server, f"/clusters/{name}", viewport=PHONE)
    square = page.locator(".grid .mark").nth(60)
    assert square.bounding_box()["width"] >= 16
    square.click()
    expect(page.locator("#boot h2")).to_have_text("Boot worker/120")
