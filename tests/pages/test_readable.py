"""Long names and small screens."""

import pytest

from tests.pages.browsing import DESKTOP, PHONE, out_of_view
from tests.support.cases import server_def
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
