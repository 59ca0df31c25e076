import html
import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from clusterbook.server.app import create_app
from clusterbook.server.pages.shared.action_names import action_name
from tests.support.servers import ADMIN_TOKEN


def sign_in(server, target="/", headers=None):
    return httpx.post(
        f"{server.url}/login", params={"next": target}, data={"token": ADMIN_TOKEN}, headers=headers
    )


def test_the_cookie_is_guarded_and_holds_no_token(sqlite_server):
    cookie = sign_in(sqlite_server).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert ADMIN_TOKEN not in cookie and "Secure" not in cookie
    assert "Secure" in sign_in(sqlite_server, headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]


@pytest.mark.parametrize("target", ["//other.invalid", "/\\other.invalid", "https://other.invalid", "/\t/x"])
def test_sign_in_leads_only_to_local_pages(sqlite_server, target):
    assert sign_in(sqlite_server, target).headers["location"] == "/"


def test_a_sign_in_dies_with_its_token_and_on_sign_out(sqlite_server, visit, admin, name):
    revoked, leaving = visit(sqlite_server.token("reader", name)), visit()
    admin.post("/tokens", data={"revoke": name})
    kept = dict(leaving.cookies)
    leaving.post("/logout")
    leaving.cookies.update(kept)
    for visitor in (revoked, leaving):
        assert visitor.get("/audit").url.raw_path == b"/login?next=%2Faudit"


@pytest.mark.parametrize(
    ("path", "fields", "words"),
    [
        ("/clusters/resnet/archive", {}, 'archive the cluster "resnet"'),
        ("/profiles/wan/restore", {"record": "other"}, 'restore the profile "wan"'),
        ("/clusters/resnet/launches/a:1/delete", {}, 'delete the launch "a:1" of "resnet"'),
        ("/tokens", {"revoke": "<b>ci"}, 'revoke the token "<b>ci"'),
        ("/clusters/resnet/requests/4", {"decision": "approve"}, 'approve request 4 of "resnet"'),
        ("/clusters/resnet/edit", {"action": "save"}, 'save your edit of the cluster "resnet"'),
    ],
)
def test_the_sign_in_page_names_the_action_that_it_holds(visit, path, fields, words):
    visitor = visit(None)
    held = visitor.post(path, data=fields)
    for page in (held, visitor.submit(held, token="mistyped")):
        assert words in html.unescape(page.text) and "<b>" not in page.text


def test_every_form_has_words_for_what_it_does():
    routes = iter_route_contexts(create_app(None).routes)
    forms = {route.path for route in routes if "POST" in (route.methods or ()) and "/api/" not in route.path}
    paths = [re.sub(r"\{.*?\}", "1", path.replace("{kind}", "clusters")) for path in forms]
    assert {path for path in paths if action_name(path, {}).startswith("send your form")} == {
        "/login",
        "/logout",
    }


def test_nothing_speaks_of_company_accounts_until_they_are_set_up(visit, admin):
    assert "company" not in visit(None).get("/login").text
    assert "company" not in admin.get("/tokens").text and "/people" not in admin.get("/tokens").text
    assert visit(None).get("/login/oidc").status_code == 404
