import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.pages.visitor import Visitor
from tests.support.servers import ADMIN_TOKEN, require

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
