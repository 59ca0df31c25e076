import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.pages.browsing import DESKTOP
from tests.pages.visitor import Visitor
from tests.support.proxy import PREFIX, Proxy
from tests.support.servers import ADMIN_TOKEN, Server, require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    """Stopped after each module, since its event loop would block other tests' own."""
    chromium = require(shutil.which("chromium"), "Chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as up,
    ):
        yield up


@pytest.fixture(scope="session")
def proxied_server(tmp_path_factory, postgres):
    """As a team runs it: on PostgreSQL, behind nginx, under a prefix."""
    arguments = ["--root-path", PREFIX, "--trusted-proxies", "127.0.0.1"]
    with (
        Server(tmp_path_factory.mktemp("proxied"), postgres.new_database(), arguments) as server,
        Proxy(server) as proxy,
    ):
        yield proxy


@pytest.fixture(params=["sqlite", "proxied"])
def site(request):
    """The plainest installation and the fullest, in turn. Its `url` includes any prefix."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def browse(browser):
    """Opens a page of a server in a browser of its own, signed in with the token unless that is None."""
    with ExitStack() as stack:

        def browse(server, path="/", token=ADMIN_TOKEN, *, script=True, viewport=DESKTOP):
            context = stack.enter_context(browser.new_context(java_script_enabled=script, viewport=viewport))
            if token:
                signed_in = context.request.post(
                    f"{server.url}/login", form={"token": token}, max_redirects=0
                )
                assert signed_in.status == 303
            page = context.new_page()
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(server.url + path)
            return page

        yield browse


@pytest.fixture(scope="module")
def visit(sqlite_server):
    with ExitStack() as stack:

        def visit(token=ADMIN_TOKEN, server=sqlite_server):
            visitor = Visitor(server, token)
            stack.callback(visitor.close)
            return visitor

        yield visit


@pytest.fixture(scope="module")
def admin(visit):
    return visit()


@pytest.fixture(scope="module")
def api(sqlite_server):
    return sqlite_server.admin
